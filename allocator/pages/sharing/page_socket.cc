#include "allocator/pages/sharing/page_socket.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace tarn {
namespace {

constexpr int kSocketType = SOCK_SEQPACKET | SOCK_CLOEXEC;

sockaddr_un SocketAddress(ServerId id) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "tarn-pages-{:016x}", static_cast<uint64_t>(id));
  return address;
}

// A message, with room for one descriptor.
struct Packet {
  explicit Packet(PageMessage& message) : body{&message, sizeof message} {}

  iovec body;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
};

}  // namespace

Result<PageSocket> PageSocket::Listen(ServerId id) {
  PageSocket listener(socket(AF_UNIX, kSocketType, 0));
  const sockaddr_un address = SocketAddress(id);
  const int number = listener.socket_.get();
  if (number < 0 ||
      bind(number, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      listen(number, SOMAXCONN) != 0) {
    return Status(Code::kUnknown, fmt::format("opening a socket for sharing pages: {}",
                                              std::system_category().message(errno)));
  }
  return listener;
}

Result<PageSocket> PageSocket::Connect(ServerId id) {
  PageSocket client(socket(AF_UNIX, kSocketType, 0));
  client.LimitWaits();
  const sockaddr_un address = SocketAddress(id);
  if (TEMP_FAILURE_RETRY(connect(client.socket_.get(), reinterpret_cast<const sockaddr*>(&address),
                                 sizeof address)) != 0 ||
      !client.PeerIs(geteuid())) {
    return Status(Code::kInvalidHandle,
                  "the process that shared the block has ended, or has another user or network "
                  "namespace; across those, share from a pool with the option backing=plain");
  }
  return client;
}

std::optional<PageSocket> PageSocket::Accept(uid_t user) const {
  PageSocket accepted(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!accepted.PeerIs(user)) return std::nullopt;
  accepted.LimitWaits();
  return accepted;
}

void PageSocket::Shutdown() const { shutdown(socket_.get(), SHUT_RDWR); }

bool PageSocket::Send(PageMessage message, const Descriptor& page) const {
  Packet packet(message);
  if (page) {
    cmsghdr* const control = CMSG_FIRSTHDR(&packet.header);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof(int));
    const int number = page.get();
    std::memcpy(CMSG_DATA(control), &number, sizeof number);
  } else {
    packet.header.msg_controllen = 0;
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &packet.header, MSG_NOSIGNAL)) == sizeof message;
}

bool PageSocket::Receive(PageMessage& message, Descriptor& page) const {
  Packet packet(message);
  const auto size = TEMP_FAILURE_RETRY(recvmsg(socket_.get(), &packet.header, MSG_CMSG_CLOEXEC));
  int number = -1;
  if (const cmsghdr* const control = size > 0 ? CMSG_FIRSTHDR(&packet.header) : nullptr;
      control != nullptr && control->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&number, CMSG_DATA(control), sizeof number);
  }
  page = Descriptor(number);
  return size == sizeof message;
}

void PageSocket::LimitWaits() const {
  constexpr timeval kSilence{.tv_sec = 30};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(socket_.get(), SOL_SOCKET, option, &kSilence, sizeof kSilence);
  }
}

bool PageSocket::PeerIs(uid_t user) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == user;
}

}  // namespace tarn
