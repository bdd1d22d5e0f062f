#include "preload/launch/group_listener.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "preload/launch/system_call.h"

namespace tarn::preload {
namespace {

constexpr int kLookAgainMs = 10;

// The listener may have been stopped with the group, and its parent then continued alone. One that
// runs is left alone, since SIGCONT would discard the stop signals that it has to report.
void ContinueIfStopped(pid_t listener) {
  siginfo_t stopped{};
  waitid(P_PID, listener, &stopped, WSTOPPED | WNOHANG);
  if (stopped.si_pid != 0) kill(listener, SIGCONT);
}

// Ends when the parent's end of the socket closes.
[[noreturn]] void Answer(int socket) {
  for (int signal = 0; read(socket, &signal, sizeof(signal)) == sizeof(signal);) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    const timespec no_wait{};
    const bool seen = sigtimedwait(&only, nullptr, &no_wait) == signal;
    if (write(socket, &seen, sizeof(seen)) < 0) break;
  }
  _exit(0);
}

}  // namespace

GroupListener::GroupListener(std::span<char*> own_arguments) {
  std::array<int, 2> ends{};
  Checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a socket");
  socket_ = Descriptor(ends[0]);
  const Descriptor childs_end(ends[1]);
  pid_ = Checked(fork(), "cannot start a process");
  if (pid_ == 0) {
    socket_ = Descriptor();
    prctl(PR_SET_NAME, "signal-listener");
    for (char* argument : own_arguments) std::memset(argument, 0, std::strlen(argument));
    Answer(childs_end.get());
  }
}

GroupListener::~GroupListener() {
  kill(pid_, SIGKILL);  // It may have been stopped.
  waitpid(pid_, nullptr, 0);
}

bool GroupListener::Saw(int signal) const {
  ContinueIfStopped(pid_);
  if (signal == SIGCONT || send(socket_.get(), &signal, sizeof(signal), MSG_NOSIGNAL) <= 0) {
    return false;
  }
  // A process stops only when it next runs, which can be after its parent was continued.
  pollfd answer{.fd = socket_.get(), .events = POLLIN};
  while (poll(&answer, 1, kLookAgainMs) == 0) ContinueIfStopped(pid_);
  bool seen = false;
  return read(socket_.get(), &seen, sizeof(seen)) > 0 && seen;
}

}  // namespace tarn::preload
