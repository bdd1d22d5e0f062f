// Where ops run.
#ifndef TARN_OPS_CORE_CONTEXT_H_
#define TARN_OPS_CORE_CONTEXT_H_

#include <cublas_v2.h>
#include <cudnn.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "ops/core/memory.h"
#include "ops/core/owned.h"
#include "ops/core/storage.h"
#include "tarn/stream.hpp"

namespace tarn::ops {

// A non-blocking stream of the current device, the library handles that queue work on it, and the
// source of its memory. One thread uses it at a time.
class Context {
 public:
  // `name` is the stream's, in statistics.
  Context(const std::string& name, std::shared_ptr<Memory> memory);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Stream& stream() const { return stream_; }

  // The first call of each creates the handle. cuBLAS's workspace comes from the context's memory.
  cublasHandle_t cublas();
  cudnnHandle_t cudnn();

  Storage Allocate(size_t size, Fill fill = Fill::kNone) { return {memory_, size, stream_, fill}; }

  // Later allocations come from `memory`, and so does a new workspace for cuBLAS. Tensors that
  // exist stay valid.
  void SetMemory(std::shared_ptr<Memory> memory);

  void Synchronize() const;

 private:
  Stream stream_;
  std::shared_ptr<Memory> memory_;
  std::optional<Storage> cublas_workspace_;
  Owned<cublasHandle_t, cublasDestroy> cublas_;
  Owned<cudnnHandle_t, cudnnDestroy> cudnn_;
};

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_CONTEXT_H_
