// Limits how often something slow may be done to save memory.
#ifndef TARN_ALLOCATOR_POLICY_TOKEN_BUCKET_H_
#define TARN_ALLOCATOR_POLICY_TOKEN_BUCKET_H_

#include <algorithm>
#include <cstdint>

namespace tarn {

// It starts full.
class TokenBucket {
 public:
  explicit TokenBucket(uint64_t capacity) : capacity_(capacity), balance_(capacity) {}

  // `income` is all that has been earned so far.
  uint64_t Balance(uint64_t income) {
    balance_ = std::min(capacity_, balance_ + (income - std::min(income, income_)));
    income_ = income;
    return balance_;
  }
  void Spend(uint64_t cost) { balance_ -= std::min(cost, balance_); }

 private:
  uint64_t capacity_;
  uint64_t balance_;
  uint64_t income_ = 0;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_POLICY_TOKEN_BUCKET_H_
