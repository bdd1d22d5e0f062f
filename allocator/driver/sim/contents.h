// What the simulated memory holds.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_CONTENTS_H_
#define TARN_ALLOCATOR_DRIVER_SIM_CONTENTS_H_

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <vector>

#include "allocator/driver/sim/footprint.h"

namespace tarn::sim {

// Keeps runs of equal bytes, so that filling a gigabyte costs no more than filling a byte. Not
// thread-safe.
class Contents {
 public:
  static constexpr uint8_t kNeverWritten = 0xCD;

  void Fill(Extent extent, uint8_t value) {
    Forget(extent);
    runs_.emplace(extent.start, Run{extent.end, value});
  }

  void Forget(Extent extent) {
    SplitAt(extent.start);
    SplitAt(extent.end);
    runs_.erase(runs_.lower_bound(extent.start), runs_.lower_bound(extent.end));
  }

  // Requires as many bytes as the extents hold.
  void Write(const std::vector<Extent>& extents, const std::vector<uint8_t>& bytes) {
    auto next = bytes.begin();
    for (const Extent& extent : extents) {
      for (uint64_t at = extent.start; at < extent.end;) {
        const uint64_t start = at;
        const uint8_t value = *next;
        for (; at < extent.end && *next == value; ++at) ++next;
        Fill({start, at}, value);
      }
    }
  }

  std::vector<uint8_t> Read(const std::vector<Extent>& extents) const {
    std::vector<uint8_t> bytes;
    for (const Extent& extent : extents) {
      const size_t base = bytes.size();
      bytes.resize(base + (extent.end - extent.start), kNeverWritten);
      auto it = runs_.upper_bound(extent.start);
      if (it != runs_.begin()) --it;
      for (; it != runs_.end() && it->first < extent.end; ++it) {
        const uint64_t start = std::max(it->first, extent.start);
        const uint64_t end = std::min(it->second.end, extent.end);
        if (start >= end) continue;
        std::fill_n(&bytes[base + (start - extent.start)], end - start, it->second.value);
      }
    }
    return bytes;
  }

  // The runs in `extents`, as if those lay side by side from 0.
  Contents Extract(const std::vector<Extent>& extents) const {
    Contents part;
    uint64_t offset = 0;
    for (const Extent& extent : extents) {
      part.CopyRuns(*this, extent, offset);
      offset += extent.end - extent.start;
    }
    return part;
  }

  // The inverse of Extract.
  void Place(const Contents& part, const std::vector<Extent>& extents) {
    uint64_t offset = 0;
    for (const Extent& extent : extents) {
      const uint64_t size = extent.end - extent.start;
      Forget(extent);
      CopyRuns(part, {offset, offset + size}, extent.start);
      offset += size;
    }
  }

 private:
  struct Run {
    uint64_t end;
    uint8_t value;
  };

  void CopyRuns(const Contents& source, Extent from, uint64_t to) {
    auto it = source.runs_.upper_bound(from.start);
    if (it != source.runs_.begin()) --it;
    for (; it != source.runs_.end() && it->first < from.end; ++it) {
      const uint64_t start = std::max(it->first, from.start);
      const uint64_t end = std::min(it->second.end, from.end);
      if (start < end) Fill({start - from.start + to, end - from.start + to}, it->second.value);
    }
  }

  void SplitAt(uint64_t point) {
    const auto after = runs_.lower_bound(point);
    if (after == runs_.begin()) return;
    Run& run = std::prev(after)->second;
    if (run.end <= point) return;
    runs_.emplace_hint(after, point, run);
    run.end = point;
  }

  std::map<uint64_t, Run> runs_;  // By physical start. They do not overlap.
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_CONTENTS_H_
