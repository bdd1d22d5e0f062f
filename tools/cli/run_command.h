// `tarn run`.
#ifndef TARN_TOOLS_CLI_RUN_COMMAND_H_
#define TARN_TOOLS_CLI_RUN_COMMAND_H_

#include <optional>
#include <span>
#include <string>

#include "tools/cli/exit_status.h"
#include "tools/cli/shipped_files.h"

namespace tarn::cli {

struct RunFlags {
  std::optional<std::string> profile;
  bool kernels = false;
  bool defer_free = false;
  std::span<char*> arguments;  // All of main's.
  size_t program = 0;          // Where the program's begin.
};

// For `tarn run`, finds where the program's arguments begin, so that no flag parser sees them.
// Returns how many arguments are the `tarn` command's own.
int SplitOffProgram(int argc, char** argv, RunFlags& flags);

// Returns the program's exit status, or dies of the signal that killed it.
ExitStatus RunProgram(const ShippedFiles& files, const RunFlags& flags);

// Prints TARN_OPTIONS with the flags added, if RunProgram would accept them.
ExitStatus PrintOptions(const RunFlags& flags);

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_RUN_COMMAND_H_
