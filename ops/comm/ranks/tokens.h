// The numbers by which ranks confirm that they made the same calls, and none has given up.
#ifndef TARN_OPS_COMM_RANKS_TOKENS_H_
#define TARN_OPS_COMM_RANKS_TOKENS_H_

#include <cstdint>
#include <random>
#include <string_view>
#include <utility>

#include "allocator/base/digest.h"

namespace tarn::ops {

// In each round every rank that has not given up adds its token to an all-reduce. Tokens are new in
// each round, so what an aborted rank leaves in NCCL's buffers does not add up to their sum.
class Tokens {
 public:
  struct Round {
    uint64_t own;
    uint64_t sum;  // Of all ranks' tokens, modulo 2^64.
  };

  // All ranks give the same `seed`.
  Tokens(uint64_t seed, int rank, int size) : random_(seed), rank_(rank), size_(size) {}

  // Ranks that record different calls before a round get tokens that do not add up.
  void Record(std::string_view call) { calls_ = Digest(call) + 31 * calls_; }

  // The ranks take the odd multiples of an odd number, so that each token differs and none is 0.
  Round Next() {
    const uint64_t unit = (random_() + std::exchange(calls_, 0)) * 2 + 1;
    return {unit * (2 * rank_ + 1), unit * size_ * size_};
  }

 private:
  std::mt19937_64 random_;
  uint64_t rank_;
  uint64_t size_;
  uint64_t calls_ = 0;
};

}  // namespace tarn::ops

#endif  // TARN_OPS_COMM_RANKS_TOKENS_H_
