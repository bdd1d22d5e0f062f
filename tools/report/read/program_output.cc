#include "tools/report/read/program_output.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace tarn::report {

Result<Descriptor> OutputOf(std::vector<std::string> command) {
  Descriptor output(memfd_create("output", MFD_CLOEXEC));
  if (!output) return Status(Code::kInvalidValue, std::strerror(errno));
  std::vector<char*> argv(command.size() + 1);
  std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return Status(Code::kInvalidValue, "cannot start " + command[0] + ": " + std::strerror(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    return Status(Code::kInvalidValue, command[0] + " failed");
  }
  return output;
}

}  // namespace tarn::report
