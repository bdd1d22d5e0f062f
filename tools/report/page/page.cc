#include "tools/report/page/page.h"

#include <algorithm>

#include "tools/report/page/assets.h"
#include "tools/report/page/json_text.h"
#include "tools/report/page/memory_data.h"
#include "tools/report/page/plot_data.h"

namespace tarn::report {
namespace {

constexpr size_t kMaxRows = 300;

std::string TableJson(const Table& whole) {
  const Table table = ForPeople(whole, kMaxRows);
  const auto column = [](const Column& c) {
    return fmt::format(R"({{"key":"{}","heading":{},"text":{}}})", c.key, JsonString(c.heading),
                       IsText(c.unit));
  };
  const auto row = [](const Row& cells) {
    return ArrayOf(cells, [](const Cell& cell) { return JsonString(std::get<std::string>(cell)); });
  };
  return fmt::format(R"({{"key":"{}","title":{},"columns":{},"rows":{}}})", table.key,
                     JsonString(table.title), ArrayOf(table.columns, column),
                     ArrayOf(table.rows, row));
}

}  // namespace

void WritePage(Job job, const Document& report, std::ostream& out) {
  Interval time = {INT64_MAX, INT64_MIN};
  for (const Analysis& a : job) {
    time = {std::min(time.begin, a.profile.OnCommonClock(a.selection.shown.begin)),
            std::max(time.end, a.profile.OnCommonClock(a.selection.shown.end))};
  }
  const std::string data = fmt::format(
      R"({{"start":{},"end":{},"answers":{},"warnings":{},"tables":{},"whyEmpty":{},)"
      R"("memory":{},"timeline":{},"roofline":{}}})",
      time.begin, time.end, AnswersJson(report), ArrayOf(report.warnings, PrintableJson),
      ArrayOf(report.tables, TableJson), ArrayOf(WhyEmpty(report), PrintableJson), MemoryJson(job),
      TimelineJson(job), RooflineJson(job));
  out << fmt::format(fmt::runtime(kTemplate), fmt::arg("style", +kStyle), fmt::arg("data", data),
                     fmt::arg("library", +kLibrary), fmt::arg("scripts", +kScripts));
}

}  // namespace tarn::report
