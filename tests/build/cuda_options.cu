// Compiles only if cuda_library passes its options on to nvcc.

#include <cuda/std/type_traits>

static_assert(__cplusplus == 201703L, "std is ignored");

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
#error "default_stream is ignored"
#endif

__global__ void StoreOne(int* out) { *out = cuda::std::true_type::value; }
