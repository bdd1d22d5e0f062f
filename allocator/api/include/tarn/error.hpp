// The exceptions of the C++ API.
#ifndef TARN_ERROR_HPP_
#define TARN_ERROR_HPP_

#include <stdexcept>
#include <string>

#include "tarn/tarn.h"

namespace tarn {
inline namespace v1 {

class TARN_API Error : public std::runtime_error {
 public:
  Error(cudaError_t code, const std::string& message) : std::runtime_error(message), code_(code) {}

  cudaError_t code() const noexcept { return code_; }

 private:
  cudaError_t code_;
};

// Not a std::bad_alloc: a class with two std::exception bases escapes `catch (std::exception&)`.
class TARN_API OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message) : Error(cudaErrorMemoryAllocation, message) {}
};

// Throws if `code` is a failure. It is the result of the thread's latest call into tarn.h, whose
// message the exception carries.
inline void check(cudaError_t code) {
  if (code == cudaSuccess) return;
  if (code == cudaErrorMemoryAllocation) throw OutOfMemory(tarnGetLastErrorMessage());
  throw Error(code, tarnGetLastErrorMessage());
}

}  // namespace v1
}  // namespace tarn

#endif  // TARN_ERROR_HPP_
