// The event history: kept in memory, or written to a file as it grows.
#ifndef TARN_ALLOCATOR_PROFILE_HISTORY_H_
#define TARN_ALLOCATOR_PROFILE_HISTORY_H_

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "allocator/profile/catalog.h"
#include "allocator/profile/clock.h"
#include "allocator/profile/identity.h"
#include "allocator/profile/journal.h"
#include "allocator/profile/observer.h"
#include "allocator/profile/profile_file.h"
#include "allocator/profile/threads.h"
#include "allocator/profile/ticker.h"

namespace tarn {

// Without a file, new events replace the oldest. With one, a thread of the history's own writes
// them, and a thread that outruns it writes too, so that no allocation or free is lost.
// Thread-safe, and calls no driver.
class History {
 public:
  // `size` is for the events that are not allocations or frees. `threads` keep those.
  History(Bytes size, Catalog& catalog, Threads& threads);

  // What may wait for a stalled disk.
  static constexpr Bytes kFileBacklog = MiB(64);

  // From now until Close, events go to a file. Earlier ones are forgotten, unless this fails.
  // These two exclude each other, and a history has one file at a time.
  Status Open(std::string_view pattern);
  Status Close();
  bool has_file() const { return has_file_.load(); }

  Catalog& catalog() { return catalog_; }

  // An allocation for `stream` or a free on it, by the calling thread. Times are in ticks.
  [[gnu::always_inline]] void Add(BlockEvent::Kind kind, const BlockInfo& block, StreamId stream,
                                  uint64_t time, uint64_t duration = BlockEvent::kNotTimed) {
    ThreadProfile& thread = threads_.Mine();
    const uint64_t added = thread.events->Add({.ticks = time,
                                               .duration = duration,
                                               .address = block.start.value(),
                                               .size = block.size.count(),
                                               .stream = stream,
                                               .label = block.label,
                                               .pool = static_cast<uint32_t>(block.pool),
                                               .thread = thread.id,
                                               .device = static_cast<uint32_t>(block.device),
                                               .kind = kind});
    if ((added & (thread.events->capacity() / 4 - 1)) == 0) [[unlikely]]
      MakeRoom(thread);
  }
  template <typename Record>
  void Add(const Record& record) {
    journal_.Add(record);
  }

  // Only a file is told, since it alone is not bounded. Save is given the names.
  void Name(StreamKey stream, std::string_view name) {
    if (has_file()) journal_.Add(RecordOf(stream, name));
  }

  int64_t complete_since() { return journal_.complete_since(); }

  // Writes what is in memory to a file of its own, and keeps it.
  Status Save(std::string_view pattern, const std::map<StreamKey, std::string>& names);
  // It does nothing without a file. After a failure nothing more is written to it.
  Status Flush();

 private:
  enum class Reading : uint8_t { kCopy, kTake };

  profile::ProcessRecord DescribeProcess();
  profile::StreamRecord RecordOf(StreamKey stream, std::string_view name);
  void MakeRoom(ThreadProfile& thread);
  Status Write(ProfileFile& file, size_t& defined, Reading reading) TARN_REQUIRES(mutex_);
  void Encode(const BlockEvent& event) TARN_REQUIRES(mutex_);

  Catalog& catalog_;
  Threads& threads_;
  const Identity identity_ = Identity::OfThisProcess();
  Journal journal_;
  std::string process_;  // The record that the catalog has.
  std::string opening_;  // The first bytes of every file that this history saves, and of no other.
  std::atomic<bool> has_file_{false};

  Mutex mutex_;  // Held while writing.
  TickScale scale_ TARN_GUARDED_BY(mutex_);
  std::unique_ptr<ProfileFile> file_ TARN_GUARDED_BY(mutex_);
  size_t defined_ TARN_GUARDED_BY(mutex_) = 0;  // Bytes of the catalog that the file has.
  std::string buffer_ TARN_GUARDED_BY(mutex_);
  std::pair<SiteId, Site> last_site_ TARN_GUARDED_BY(mutex_);

  std::optional<Ticker> writer_;  // From the first file on. Last, so that it stops first.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_HISTORY_H_
