// Describes a float32 op to Tarn's profiler.
#ifndef TARN_OPS_CORE_TIMED_OP_H_
#define TARN_OPS_CORE_TIMED_OP_H_

#include <cstdint>
#include <initializer_list>

#include "ops/core/context.h"
#include "ops/core/tensor.h"
#include "tarn/profile.hpp"

namespace tarn::ops {

struct OpCost {
  const char* name;
  std::initializer_list<const Tensor*> inputs;
  const Tensor& output;
  bool reads_output = false;
  uint64_t multiply_adds = 0;
  const char* algorithm = nullptr;
};

inline uint64_t Elements(const Tensor& tensor) { return tensor.shape().elements(); }

// Times what is queued on the context's stream while the result lives. The bytes are the least that
// the op can move: each operand once.
ScopedOp TimeOp(const Context& context, const OpCost& cost);

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_TIMED_OP_H_
