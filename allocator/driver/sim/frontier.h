// A point in the order of queued work.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_FRONTIER_H_
#define TARN_ALLOCATOR_DRIVER_SIM_FRONTIER_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "allocator/driver/driver.h"

namespace tarn::sim {

// Numbers pieces of work in the order they were queued, over all streams.
enum class Ticket : uint64_t {};

// A vector clock: for each stream, the last piece of work that comes before this point.
class Frontier {
 public:
  struct Mark {
    StreamId stream;
    Ticket ticket;
  };

  void Add(Mark mark) {
    const auto it = std::ranges::lower_bound(marks_, mark.stream, {}, &Mark::stream);
    if (it != marks_.end() && it->stream == mark.stream) {
      it->ticket = std::max(it->ticket, mark.ticket);
    } else {
      marks_.insert(it, mark);
    }
  }

  void Merge(const Frontier& other) {
    for (const Mark& mark : other.marks_) Add(mark);
    NotBefore(other.time_);
  }

  bool Covers(Mark mark) const {
    const auto it = std::ranges::lower_bound(marks_, mark.stream, {}, &Mark::stream);
    return it != marks_.end() && it->stream == mark.stream && it->ticket >= mark.ticket;
  }

  template <typename Predicate>
  void DropIf(Predicate predicate) {
    std::erase_if(marks_, predicate);
  }

  const std::vector<Mark>& marks() const { return marks_; }

  // What a timing event at this point reads.
  Duration time() const { return time_; }
  void NotBefore(Duration time) { time_ = std::max(time_, time); }

 private:
  std::vector<Mark> marks_;  // Sorted by stream.
  Duration time_{};
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_FRONTIER_H_
