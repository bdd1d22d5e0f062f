#include "tools/cli/top_command.h"

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <thread>

#include "tools/cli/top/prometheus_form.h"
#include "tools/cli/top/views.h"
#include "tools/report/table/cell_text.h"
#include "tools/report/table/forms.h"

namespace tarn::cli {
namespace {

// Enough for every column, so that a process has one line.
constexpr size_t kWidth = 1000;

void WriteSurvey(const top::Survey& survey, const TopFlags& flags) {
  const report::Table table = top::Tabulate(survey, flags.by);
  switch (flags.format) {
    case TopFormat::kText:
      report::WriteText({survey.warnings, top::SplitByGpu(table, survey)},
                        flags.rows != 0 ? flags.rows : SIZE_MAX, std::cout, kWidth);
      if (table.rows.empty()) std::cout << "None of your processes shows any memory in Tarn.\n";
      break;
    case TopFormat::kJson:
      report::WriteJson({survey.warnings, {table}}, std::cout);
      break;
    case TopFormat::kPrometheus:
      top::WritePrometheus(table, flags.by, std::cout);
      for (const std::string& warning : survey.warnings) {
        std::cerr << "tarn: " << report::Printable(warning) << '\n';
      }
      break;
  }
}

}  // namespace

ExitStatus RunTop(const TopFlags& flags) {
  constexpr std::string_view kClearScreen = "\x1b[H\x1b[J";
  const bool redraws =
      !flags.once && flags.format == TopFormat::kText && isatty(STDOUT_FILENO) != 0;
  for (;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
    const Result<top::Survey> survey = top::TakeSurvey(live::Folder::UsualPath(), flags.by);
    if (!survey.ok()) return Fail(survey.status().message());
    if (redraws) std::cout << kClearScreen;
    WriteSurvey(*survey, flags);
    if (!std::cout.flush()) return Fail("cannot write to standard output");
    if (!redraws) return ExitStatus::kSuccess;
  }
}

}  // namespace tarn::cli
