// Hands the pages of shared blocks to the processes that open them.
#ifndef TARN_ALLOCATOR_PAGES_SHARING_PAGE_SERVER_H_
#define TARN_ALLOCATOR_PAGES_SHARING_PAGE_SERVER_H_

#include <atomic>
#include <functional>
#include <thread>

#include "allocator/driver/driver.h"
#include "allocator/pages/sharing/page_socket.h"

namespace tarn {

// CUDA shares a mapped page as a file descriptor, which a handle of plain bytes cannot carry. So a
// thread makes descriptors on request, and none stays open for a handle that nobody opens.
class PageServer {
 public:
  // Whether `Range` is the whole of a live block. It is called on the server's thread.
  using IsLive = std::function<bool(Range)>;

  // `listener` listens as `id`.
  PageServer(Driver& driver, ServerId id, PageSocket listener, IsLive is_live);
  // Waits for a request in progress.
  ~PageServer();
  PageServer(const PageServer&) = delete;
  PageServer& operator=(const PageServer&) = delete;

  ServerId id() const { return id_; }

 private:
  void Run();
  void Answer(const PageSocket& client);

  Driver& driver_;
  const ServerId id_;
  const PageSocket listener_;
  const IsLive is_live_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PAGES_SHARING_PAGE_SERVER_H_
