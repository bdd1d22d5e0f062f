#include "tools/cli/python_command.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <vector>

namespace tarn::cli {
namespace {

constexpr auto kPythonWords = std::to_array<std::string_view>(
    {"build", "convert", "-m", "-c", "--profile", "--kernels", "--defer-free"});

// With `-m tarn`, a missing package would get only Python's own message. A folder of that name with
// no package in it has no origin.
constexpr const char* kStartPackage = R"(import importlib.util, sys
if not getattr(importlib.util.find_spec("tarn"), "origin", None):
    print(f"tarn: this needs Tarn's Python package, which {sys.executable} does not have."
          " Install it with `pip install .` in a checkout", file=sys.stderr)
    sys.exit(2)
from tarn._command import main
sys.exit(main()))";

}  // namespace

bool IsForPython(std::string_view word) {
  if (std::ranges::count(kPythonWords, word) != 0 || word.starts_with("--profile=")) return true;
  return !word.starts_with('-') && access(std::string(word).c_str(), R_OK) == 0;
}

ExitStatus RunInPython(std::span<char* const> arguments) {
  std::vector<const char*> command = {"python3", "-c", kStartPackage};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.push_back(nullptr);
  execvp(command.front(), const_cast<char* const*>(command.data()));
  return Fail(fmt::format("this needs Tarn's Python package, but python3 cannot be started: {}",
                          std::strerror(errno)));
}

}  // namespace tarn::cli
