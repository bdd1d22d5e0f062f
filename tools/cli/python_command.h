// The forms of the command that the Python package carries out.
#ifndef TARN_TOOLS_CLI_PYTHON_COMMAND_H_
#define TARN_TOOLS_CLI_PYTHON_COMMAND_H_

#include <span>
#include <string_view>

#include "tools/cli/exit_status.h"

namespace tarn::cli {

// Whether `word`, the first argument, starts one. python/tarn/_command.py takes the same words, and
// hands the rest to this program.
bool IsForPython(std::string_view word);

// Becomes `python3 -m tarn ARGUMENTS`, or says why it cannot.
ExitStatus RunInPython(std::span<char* const> arguments);

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_PYTHON_COMMAND_H_
