// Which of the simulated process's addresses are taken. A request gets the lowest that fit.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_ADDRESS_SPACE_H_
#define TARN_ALLOCATOR_DRIVER_SIM_ADDRESS_SPACE_H_

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include "allocator/base/units.h"

namespace tarn::sim {

class AddressSpace {
 public:
  explicit AddressSpace(Range all) : all_(all), gaps_{{all.start, all.size}} {}

  const std::map<Address, Bytes>& spans() const { return spans_; }

  // `size` is not 0.
  std::optional<Address> Take(Bytes size) {
    const auto gap =
        std::ranges::find_if(gaps_, [&](const auto& each) { return each.second >= size; });
    if (gap == gaps_.end()) return std::nullopt;
    const auto [start, room] = *gap;
    gaps_.erase(gap);
    if (room > size) gaps_.emplace(start + size, room - size);
    spans_.emplace(start, size);
    return start;
  }

  // A span starts at `start`.
  void Release(Address start) {
    gaps_.erase(start + spans_.at(start));
    const auto next = spans_.erase(spans_.find(start));
    const Address from =
        next == spans_.begin() ? all_.start : std::prev(next)->first + std::prev(next)->second;
    gaps_[from] = (next == spans_.end() ? all_.end() : next->first) - from;
  }

 private:
  const Range all_;
  std::map<Address, Bytes> spans_;
  std::map<Address, Bytes> gaps_;  // Kept apart, since thousands of spans may lie side by side.
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_ADDRESS_SPACE_H_
