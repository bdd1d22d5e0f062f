// Gives the program's blocks back to Tarn, and Tarn's cache back to the driver.
#ifndef TARN_PRELOAD_SERVE_FREES_H_
#define TARN_PRELOAD_SERVE_FREES_H_

#include <cuda.h>

#include <optional>

#include "preload/counters/counters.h"

namespace tarn::preload {

// As cuMemFree or cuMemFreeHost, and as cuMemFreeAsync. They return nothing if the call is the
// driver's to answer. After a failure the block is still live, unless its context has failed.
std::optional<CUresult> Free(CUdeviceptr start, CUmemorytype memory);
std::optional<CUresult> FreeOnStream(CUdeviceptr start, CUstream stream);

// Waits for the blocks that other threads' frees are giving back to the driver. Returns false if
// there were none.
bool AwaitReleases();

// Returns false if there can be no cache.
bool GiveUpCache();

// Runs `call`, one of the driver's, and runs it again without the cache if it lacked memory.
template <typename Call>
CUresult Retried(Call call) {
  CUresult result = call();
  if (result == CUDA_ERROR_OUT_OF_MEMORY && GiveUpCache()) [[unlikely]] {
    result = call();
    if (result == CUDA_SUCCESS) ++TheCounters().successful_retries;
  }
  return result;
}

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_FREES_H_
