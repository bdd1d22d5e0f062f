// `tarn report` and `tarn diff`.
#ifndef TARN_TOOLS_CLI_REPORT_COMMAND_H_
#define TARN_TOOLS_CLI_REPORT_COMMAND_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/exit_status.h"
#include "tools/report/document/document.h"

namespace tarn::cli {

enum class TableFormat : uint8_t { kText, kCsv, kTsv, kJson };

// Empty text is a flag that was not given.
struct ReportFlags {
  std::vector<std::string> files;
  TableFormat format = TableFormat::kText;
  report::OpGrouping by = report::OpGrouping::kKind;
  std::string table;
  std::string steps;
  uint32_t warmup = 0;
  uint32_t rows = 25;
  std::string output;

  // Only for `tarn report`.
  std::string html;
  std::string perfetto;
  std::string rmm;
  std::optional<uint32_t> device;
};

ExitStatus RunReport(const ReportFlags& flags);
ExitStatus RunDiff(const ReportFlags& flags);

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_REPORT_COMMAND_H_
