// A pool of Tarn's as the ops' memory.
#ifndef TARN_OPS_MEMORY_TARN_MEMORY_H_
#define TARN_OPS_MEMORY_TARN_MEMORY_H_

#include <memory>

#include "ops/core/memory.h"
#include "tarn/pool.hpp"

namespace tarn::ops {

// Allocates, zeroes and frees in stream order.
std::shared_ptr<Memory> TarnMemory(Pool pool = default_pool());

// Makes the calls of a program that was ported by renaming cudaMalloc and cudaFree.
std::shared_ptr<Memory> TarnRenamedMemory(Pool pool = default_pool());

}  // namespace tarn::ops

#endif  // TARN_OPS_MEMORY_TARN_MEMORY_H_
