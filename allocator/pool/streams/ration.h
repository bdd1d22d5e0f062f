// Limits how often something slow may be done to save memory.
#ifndef TARN_ALLOCATOR_POOL_STREAMS_RATION_H_
#define TARN_ALLOCATOR_POOL_STREAMS_RATION_H_

#include <algorithm>
#include <cstdint>

namespace tarn {

// A token bucket that starts full.
class Ration {
 public:
  explicit Ration(uint64_t capacity) : capacity_(capacity), balance_(capacity) {}

  // `income` is all that has been earned so far.
  bool Affords(uint64_t cost, uint64_t income) {
    balance_ = std::min(capacity_, balance_ + (income - std::min(income, income_)));
    income_ = income;
    return cost <= balance_;
  }
  void Spend(uint64_t cost) { balance_ -= std::min(cost, balance_); }

 private:
  uint64_t capacity_;
  uint64_t balance_;
  uint64_t income_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POOL_STREAMS_RATION_H_
