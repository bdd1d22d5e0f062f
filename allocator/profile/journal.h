// The latest events other than allocations and frees, as records.
#ifndef TARN_ALLOCATOR_PROFILE_JOURNAL_H_
#define TARN_ALLOCATOR_PROFILE_JOURNAL_H_

#include <cstdint>
#include <deque>
#include <string>
#include <utility>

#include "allocator/base/locks.h"
#include "allocator/base/units.h"
#include "allocator/profile/clock.h"
#include "allocator/profile/format/encoder.h"

namespace tarn {

// Thread-safe.
class Journal {
 public:
  struct Contents {
    std::string records;
    uint64_t dropped = 0;  // Older than any of those.
  };

  explicit Journal(Bytes size) : chunk_size_(size.count() / kChunks) {}

  template <typename Record>
  void Add(const Record& record) {
    const Guard guard(mutex_);
    if (chunks_.empty() || chunks_.back().records.size() >= chunk_size_) chunks_.emplace_back();
    profile::AppendRecord(chunks_.back().records, record);
    ++chunks_.back().count;
    if (chunks_.size() > kChunks) {
      dropped_ += chunks_.front().count;
      chunks_.pop_front();
      complete_since_ = chunks_.front().started;
    }
  }

  // Nothing that was added after this time has been dropped.
  int64_t complete_since() {
    const Guard guard(mutex_);
    return complete_since_;
  }

  Contents Copy() {
    const Guard guard(mutex_);
    return Join();
  }

  Contents Take() {
    const Guard guard(mutex_);
    Contents contents = Join();
    chunks_.clear();
    dropped_ = 0;
    return contents;
  }

 private:
  static constexpr size_t kChunks = 16;

  struct Chunk {
    std::string records;
    uint64_t count = 0;
    int64_t started = HostNow();
  };

  Contents Join() const TARN_REQUIRES(mutex_) {
    Contents contents{.dropped = dropped_};
    for (const Chunk& chunk : chunks_) contents.records += chunk.records;
    return contents;
  }

  const size_t chunk_size_;
  Mutex mutex_;
  std::deque<Chunk> chunks_ TARN_GUARDED_BY(mutex_);
  uint64_t dropped_ TARN_GUARDED_BY(mutex_) = 0;
  int64_t complete_since_ TARN_GUARDED_BY(mutex_) = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_JOURNAL_H_
