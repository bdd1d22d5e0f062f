// Pieces of the page's JSON.
#ifndef TARN_TOOLS_REPORT_PAGE_JSON_TEXT_H_
#define TARN_TOOLS_REPORT_PAGE_JSON_TEXT_H_

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string>
#include <vector>

#include "tools/report/analysis/analysis.h"
#include "tools/report/table/cell_text.h"
#include "tools/report/table/forms.h"

namespace tarn::report {

// Of numbers, or of text that is JSON already.
template <typename Item>
std::string Array(const std::vector<Item>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

template <typename Items, typename ToJson>
std::string ArrayOf(const Items& items, ToJson to_json) {
  std::vector<std::string> texts(items.size());
  std::ranges::transform(items, texts.begin(), to_json);
  return Array(texts);
}

inline std::string PrintableJson(const std::string& text) { return JsonString(Printable(text)); }

// It names the rank too, if there are several.
inline std::string Label(Job job, const Analysis& a, const std::string& name) {
  return PrintableJson((job.size() > 1 ? fmt::format("rank {} ", a.profile.rank) : "") + name);
}

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_PAGE_JSON_TEXT_H_
