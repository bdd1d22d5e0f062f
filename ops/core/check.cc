#include "ops/core/check.h"

#include <fmt/format.h>

#include <array>
#include <string>

#include "tarn/error.hpp"

namespace tarn::ops {
namespace {

[[noreturn]] void Throw(cudaError_t code, std::string_view call, std::string_view cause) {
  const std::string message = fmt::format("{}: {}", call, cause);
  if (code == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(code, message);
}

}  // namespace

void Check(cudaError_t code, std::string_view call) {
  if (code != cudaSuccess) Throw(code, call, cudaGetErrorString(code));
}

void Check(cublasStatus_t status, std::string_view call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  Throw(status == CUBLAS_STATUS_ALLOC_FAILED ? cudaErrorMemoryAllocation : cudaErrorUnknown, call,
        fmt::format("{} ({})", cublasGetStatusName(status), cublasGetStatusString(status)));
}

void Check(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  std::string cause = cudnnGetErrorString(status);
  if (detail[0] != '\0') cause += fmt::format(" ({})", detail.data());
  const bool exhausted = status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  Throw(exhausted ? cudaErrorMemoryAllocation : cudaErrorUnknown, call, cause);
}

void Refuse(std::string_view op, std::string_view reason) {
  Throw(cudaErrorInvalidValue, op, reason);
}

}  // namespace tarn::ops
