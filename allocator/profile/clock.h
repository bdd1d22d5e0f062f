// The host's clock, and a cheaper one for the allocation path.
#ifndef TARN_ALLOCATOR_PROFILE_CLOCK_H_
#define TARN_ALLOCATOR_PROFILE_CLOCK_H_

#include <chrono>
#include <cstdint>
#include <vector>

#include "allocator/base/processor.h"

namespace tarn {

// The profile's clock. It is real even on the simulated device, since it times the host's own work.
inline int64_t HostNow() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

// Half the cost of HostNow.
inline uint64_t Ticks() { return processor::Ticks(); }

// Turns ticks into HostNow's time by joining readings of both. Later readings do not change the
// answer for earlier ticks, so events keep their order whenever each is converted.
class TickScale {
 public:
  TickScale() { AddReading(); }

  // The methods below need a call of this after the ticks that they are given.
  void AddReading();
  int64_t TimeOf(uint64_t ticks) const;
  double nanoseconds_per_tick() const { return Slope(readings_.front(), readings_.back()); }

 private:
  struct Reading {
    uint64_t ticks;
    int64_t time;
  };
  static double Slope(Reading from, Reading to) {
    return static_cast<double>(to.time - from.time) / static_cast<double>(to.ticks - from.ticks);
  }

  std::vector<Reading> readings_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CLOCK_H_
