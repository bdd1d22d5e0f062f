#include "ops/core/context.h"

#include <utility>

#include "ops/core/check.h"
#include "tarn/profile.hpp"

namespace tarn::ops {
namespace {

// What cuBLAS's manual recommends for Hopper. Earlier devices need less.
constexpr size_t kCublasWorkspaceSize = size_t{32} << 20;

}  // namespace

Context::Context(const std::string& name, std::shared_ptr<Memory> memory)
    : stream_(name), memory_(std::move(memory)) {}

cublasHandle_t Context::cublas() {
  if (!cublas_) Create(cublas_, cublasCreate, "cublasCreate");
  if (!cublas_workspace_) {
    Storage workspace = Allocate(kCublasWorkspaceSize);
    // In this order: setting the stream resets the workspace.
    TARN_OPS_CALL(cublasSetStream, cublas_.get(), stream_);
    TARN_OPS_CALL(cublasSetWorkspace, cublas_.get(), workspace.data(), workspace.size());
    cublas_workspace_ = std::move(workspace);
  }
  return cublas_.get();
}

cudnnHandle_t Context::cudnn() {
  if (!cudnn_) {
    decltype(cudnn_) handle;
    Create(handle, cudnnCreate, "cudnnCreate");
    TARN_OPS_CALL(cudnnSetStream, handle.get(), stream_);
    cudnn_ = std::move(handle);
  }
  return cudnn_.get();
}

void Context::SetMemory(std::shared_ptr<Memory> memory) {
  cublas_workspace_.reset();
  memory_ = std::move(memory);
}

void Context::Synchronize() const { synchronize_stream(stream_); }

}  // namespace tarn::ops
