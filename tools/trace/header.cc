#include "tools/trace/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "tools/trace/row.h"

namespace tarn::trace {
namespace {

struct Column {
  std::string_view name;
  size_t Header::* index;
};

constexpr std::array<Column, 4> kRequired = {{{"Action", &Header::action},
                                              {"Pointer", &Header::pointer},
                                              {"Size", &Header::size},
                                              {"Stream", &Header::stream}}};

std::vector<std::string> Names(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  std::vector<std::string> names;
  if (!SplitRow(line, separator, cells)) return names;
  for (const std::string_view cell : cells) {
    const std::string name = Keyword(cell);
    names.push_back(name == "sizebytes" ? "size" : name);
  }
  return names;
}

int CountRequired(const std::vector<std::string>& names) {
  return std::ranges::count_if(kRequired, [&](const Column& column) {
    return std::ranges::count(names, Keyword(column.name)) > 0;
  });
}

}  // namespace

std::string Keyword(std::string_view text) {
  std::string word;
  for (const char c : text) {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) word += c;
    if (c >= 'A' && c <= 'Z') word += static_cast<char>(c - 'A' + 'a');
  }
  return word;
}

Result<std::optional<Header>> ParseHeader(std::string_view line) {
  // Splitting every wide line of a file that is no trace would take seconds.
  const auto is_in_line = [letters = Keyword(line)](const Column& column) {
    return letters.find(Keyword(column.name)) != std::string::npos;
  };
  if (std::ranges::count_if(kRequired, is_in_line) < 2) return std::optional<Header>();

  Header header;
  header.separator = std::ranges::max({',', ';', '\t', '|', ' '}, {}, [&](char separator) {
    return CountRequired(Names(line, separator));
  });
  const std::vector<std::string> names = Names(line, header.separator);
  if (CountRequired(names) < 2) return std::optional<Header>();

  for (const Column& column : kRequired) {
    const std::string name = Keyword(column.name);
    if (const auto count = std::ranges::count(names, name); count != 1) {
      return Status(Code::kInvalidValue,
                    fmt::format("the header has {} column named {}",
                                count == 0 ? "no" : "more than one", column.name));
    }
    header.*column.index = std::ranges::find(names, name) - names.begin();
  }
  if (const auto thread = std::ranges::find(names, "thread"); thread != names.end()) {
    header.thread = thread - names.begin();
  }
  header.columns = names.size();
  return std::optional(header);
}

}  // namespace tarn::trace
