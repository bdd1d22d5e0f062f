// Turns the failures of CUDA, cuBLAS and cuDNN, and wrong operands, into tarn::Error.
#ifndef TARN_OPS_CORE_CHECK_H_
#define TARN_OPS_CORE_CHECK_H_

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <string_view>

namespace tarn::ops {

// The message starts with `call`. A failure to allocate is a tarn::OutOfMemory.
void Check(cudaError_t code, std::string_view call);
void Check(cublasStatus_t status, std::string_view call);
void Check(cudnnStatus_t status, std::string_view call);

// Throws cudaErrorInvalidValue with the message "op: reason".
[[noreturn]] void Refuse(std::string_view op, std::string_view reason);

}  // namespace tarn::ops

// Calls a function of one of those libraries, and names it if it fails.
#define TARN_OPS_CALL(function, ...) ::tarn::ops::Check(function(__VA_ARGS__), #function)

#endif  // TARN_OPS_CORE_CHECK_H_
