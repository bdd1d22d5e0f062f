// `tarn top`.
#ifndef TARN_TOOLS_CLI_TOP_COMMAND_H_
#define TARN_TOOLS_CLI_TOP_COMMAND_H_

#include <cstdint>

#include "tools/cli/exit_status.h"
#include "tools/cli/top/survey.h"

namespace tarn::cli {

enum class TopFormat : uint8_t { kText, kJson, kPrometheus };

struct TopFlags {
  top::View by = top::View::kProcess;
  TopFormat format = TopFormat::kText;
  uint32_t rows = 25;
  bool once = false;
};

// Text on a terminal is redrawn until a signal ends the command.
ExitStatus RunTop(const TopFlags& flags);

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_TOP_COMMAND_H_
