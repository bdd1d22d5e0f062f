// Threads of Tarn's own.
#ifndef TARN_ALLOCATOR_BASE_QUIET_THREAD_H_
#define TARN_ALLOCATOR_BASE_QUIET_THREAD_H_

#include <csignal>
#include <memory>
#include <thread>
#include <utility>

namespace tarn {

// Runs `body()` on a thread that takes none of the program's signals.
template <typename Thread = std::thread, typename Body>
Thread StartQuietThread(Body body) {
  // It inherits the mask, so that none reaches it even as it starts.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const auto restore = [](const sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); };
  const std::unique_ptr<const sigset_t, decltype(restore)> restorer(&before);
  return Thread(std::move(body));
}

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_QUIET_THREAD_H_
