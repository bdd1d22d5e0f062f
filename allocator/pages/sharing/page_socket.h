// The socket over which one process asks another for the pages of a block.
#ifndef TARN_ALLOCATOR_PAGES_SHARING_PAGE_SOCKET_H_
#define TARN_ALLOCATOR_PAGES_SHARING_PAGE_SOCKET_H_

#include <unistd.h>

#include <cstdint>
#include <optional>

#include "allocator/base/descriptor.h"
#include "allocator/base/status.h"
#include "allocator/base/units.h"

namespace tarn {

// Random. It names a socket in the abstract namespace, which leaves no file behind.
enum class ServerId : uint64_t {};

// The request is a block's range. The answers are its pages in order, or end with a failure.
struct PageMessage {
  Range range;
  int64_t failure = 0;  // A Code.
};

// Both ends belong to the same user, and give up on a peer that is silent for 30 seconds.
class PageSocket {
 public:
  PageSocket() = default;
  static Result<PageSocket> Listen(ServerId id);
  static Result<PageSocket> Connect(ServerId id);

  // Nothing if the caller is not `user`, or after Shutdown.
  std::optional<PageSocket> Accept(uid_t user = geteuid()) const;
  // Wakes a thread in Accept.
  void Shutdown() const;

  // `page` may be none. Both are false if the peer has gone.
  bool Send(PageMessage message, const Descriptor& page) const;
  bool Receive(PageMessage& message, Descriptor& page) const;

 private:
  explicit PageSocket(int number) : socket_(number) {}

  void LimitWaits() const;
  bool PeerIs(uid_t user) const;

  Descriptor socket_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_SHARING_PAGE_SOCKET_H_
