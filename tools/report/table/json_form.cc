#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "tools/report/table/forms.h"

namespace tarn::report {
namespace {

using Json = nlohmann::json;

std::string Value(std::monostate) { return "null"; }
std::string Value(const std::string& text) { return JsonString(text); }

template <typename Number>
std::string Value(Number number) {
  return Json(number).dump();
}

// A row at a time, since a list of ops may have millions.
void WriteRows(const Table& table, std::ostream& out) {
  for (const Row& row : table.rows) {
    out << (&row == table.rows.data() ? "\n    {" : ",\n    {");
    for (size_t c = 0; c < row.size(); ++c) {
      out << (c == 0 ? "\"" : ", \"") << table.columns[c].key
          << "\": " << std::visit([](const auto& value) { return Value(value); }, row[c]);
    }
    out << '}';
  }
}

}  // namespace

std::string JsonString(std::string_view text) {
  std::string quoted;
  for (const char c : Json(text).dump(-1, ' ', true, Json::error_handler_t::replace)) {
    quoted += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return quoted;
}

std::string AnswersJson(const Document& document) {
  std::vector<std::string> answers;
  for (const Answer& answer : document.answers) {
    std::vector<std::string> details;
    details.reserve(answer.details.size());
    for (const auto& [label, figure, text] : answer.details) {
      details.push_back(fmt::format(R"({{"label": {}, "figure": {}, "text": {}}})",
                                    JsonString(label), JsonString(figure), JsonString(text)));
    }
    answers.push_back(fmt::format(R"({{"fault": {}, "headline": {}, "details": [{}]}})",
                                  answer.is_fault, JsonString(answer.headline),
                                  fmt::join(details, ", ")));
  }
  return fmt::format("[{}]", fmt::join(answers, ", "));
}

void WriteJson(const Document& document, std::ostream& out) {
  out << "{\n  \"warnings\": [";
  for (const std::string& warning : document.warnings) {
    out << (&warning == document.warnings.data() ? "" : ", ") << JsonString(warning);
  }
  out << "],\n  \"answers\": " << AnswersJson(document);
  for (const Table& table : document.tables) {
    out << ",\n  \"" << table.key << "\": [";
    WriteRows(table, out);
    out << ']';
  }
  out << "\n}\n";
}

}  // namespace tarn::report
