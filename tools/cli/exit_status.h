// How the `tarn` command ends.
#ifndef TARN_TOOLS_CLI_EXIT_STATUS_H_
#define TARN_TOOLS_CLI_EXIT_STATUS_H_

#include <iostream>
#include <string_view>

namespace tarn::cli {

enum class [[nodiscard]] ExitStatus : int {
  kSuccess = 0,
  kAllocationFailed = 1,
  kCannotRun = 2,  // Bad input or flags, or a device or file that cannot be used.
};

inline ExitStatus Fail(std::string_view message, ExitStatus status = ExitStatus::kCannotRun) {
  std::cerr << "tarn: " << message << '\n';
  return status;
}

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_EXIT_STATUS_H_
