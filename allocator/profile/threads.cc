#include "allocator/profile/threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "allocator/base/status.h"

namespace tarn {

uint32_t ThisThreadId() {
  thread_local const auto id = static_cast<uint32_t>(syscall(SYS_gettid));
  return id;
}

Threads::Threads(size_t streams_kept) : streams_kept_(streams_kept) {
  const auto vacate = [](void* thread) { static_cast<ThreadProfile*>(thread)->vacant.store(true); };
  TARN_CHECK(pthread_key_create(&key_, vacate) == 0);
}

void Threads::KeepEvents(Bytes history) {
  const Guard guard(mutex_);
  history_ = history;
  for (ThreadProfile& thread : all_) {
    if (!thread.events) thread.events.emplace(history);
  }
}

ThreadProfile* Threads::Find(uint32_t index) const {
  for (ThreadProfile& thread : all_) {
    if (thread.index == index) return &thread;
  }
  return nullptr;
}

ThreadProfile& Threads::Join() {
  const Guard guard(mutex_);
  ThreadProfile* mine = nullptr;
  for (ThreadProfile& thread : all_) {
    // Scopes that a thread left open stay for another to close, and tag nobody else's blocks.
    if (thread.vacant.load() && thread.scopes.label() == Label()) mine = &thread;
  }
  if (mine == nullptr) mine = &all_.Append(++count_, history_, streams_kept_);
  mine->vacant.store(false);
  mine->id = ThisThreadId();
  pthread_setspecific(key_, mine);
  return *mine;
}

}  // namespace tarn
