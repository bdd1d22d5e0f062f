// `tarn demo`.
#ifndef TARN_TOOLS_CLI_DEMO_COMMAND_H_
#define TARN_TOOLS_CLI_DEMO_COMMAND_H_

#include <string>
#include <vector>

#include "tools/cli/exit_status.h"
#include "tools/cli/shipped_files.h"

namespace tarn::cli {

// With a GPU, the process becomes `tarn-ops demo ARGUMENTS`, and this returns only on failure.
ExitStatus RunDemo(const ShippedFiles& files, const std::vector<std::string>& arguments);

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_DEMO_COMMAND_H_
