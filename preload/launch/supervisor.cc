#include "preload/launch/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <string>

#include "allocator/base/descriptor.h"
#include "preload/launch/group_listener.h"
#include "preload/launch/system_call.h"

namespace tarn::preload {
namespace {

// What the program would have inherited.
struct SignalState {
  sigset_t mask;
  sighandler_t on_child;
};

// Returns the child, or sets `error` if the program did not start in it.
pid_t Spawn(char** command, const SignalState& inherited, int& error) {
  std::array<int, 2> ends{};
  Checked(pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = Checked(fork(), "cannot start a process");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
    (void)std::signal(SIGCHLD, inherited.on_child);
    sigprocmask(SIG_SETMASK, &inherited.mask, nullptr);
    execvp(command[0], command);
    error = errno;
    _exit(write(writing.get(), &error, sizeof(error)) > 0 ? 0 : 1);
  }
  writing = Descriptor();  // So that the read ends when the exec closes the child's copy.
  if (read(reading.get(), &error, sizeof(error)) <= 0) error = 0;
  return child;
}

// So that a pipe ends when the program closes it. This process's own descriptors close on exec.
void CloseInherited() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor != STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0) close(descriptor);
  }
}

void RaiseWithDefaultAction(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  (void)std::signal(signal, SIG_DFL);
  (void)std::raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

Ending Supervise(std::span<char*> arguments, size_t first) {
  sigset_t all;
  sigfillset(&all);
  SignalState inherited{.on_child = std::signal(SIGCHLD, SIG_DFL)};
  sigprocmask(SIG_BLOCK, &all, &inherited.mask);
  Ending ending;
  const pid_t child = Spawn(&arguments[first], inherited, ending.start_error);
  CloseInherited();
  // In this order, a signal between the two is doubled rather than lost.
  const GroupListener listener(arguments);

  for (;;) {
    const int signal = sigwaitinfo(&all, nullptr);
    int status = 0;
    if (signal != SIGCHLD) {
      // What was sent to the group has reached the program too, unless it has left the group.
      if (signal > 0 && !(listener.Saw(signal) && getpgid(child) == getpgrp())) kill(child, signal);
    } else if (waitpid(child, &status, WNOHANG | WUNTRACED) != child) {
      continue;
    } else if (WIFSTOPPED(status)) {
      // A shell learns that its job has stopped only from this process. Whoever sent SIGSTOP to the
      // program alone will continue it alone.
      if (WSTOPSIG(status) != SIGSTOP) RaiseWithDefaultAction(WSTOPSIG(status));
    } else {
      ending.exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
      ending.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      return ending;
    }
  }
}

void DieOf(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  RaiseWithDefaultAction(signal);
}

}  // namespace tarn::preload
