// What the backend knows of a live allocation.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "call_sites.h"
#include "stream.h"
#include "torch_api.h"

namespace tarn::pytorch {

struct Block {
  enum class Owner { kTarn, kPrivatePool };

  // Rounded as by the native allocator, whose alignment and padding some kernels count on.
  size_t size() const {
    constexpr size_t kUnit = 512;
    return (std::min(requested, SIZE_MAX - kUnit) + kUnit - 1) / kUnit * kUnit;
  }

  // As PyTorch's statistics count it.
  bool is_small() const { return size() <= (1 << 20); }
  bool is_private() const { return owner == Owner::kPrivatePool; }

  void* address = nullptr;
  size_t requested = 0;
  Owner owner = Owner::kTarn;
  Stream stream;
  std::vector<Stream> uses;    // From record_stream, apart from `stream`.
  const Site* site = nullptr;  // Null if the block was negligible.
  Context context;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_BLOCK_H_
