// What libtarn.so exports for `tarn run` alone, which waits for the device itself and knows of
// every capture. Only the first fences a context. They are not installed, and may change.
#ifndef TARN_ALLOCATOR_API_INTERPOSER_CALLS_H_
#define TARN_ALLOCATOR_API_INTERPOSER_CALLS_H_

#include "tarn/common.h"

// NOLINTBEGIN(readability-identifier-naming): as in the C API.
extern "C" {

// As tarnFree, but if any capture is in the way of its fences, it leaves the block live and fails
// with cudaErrorStreamCaptureUnsupported.
TARN_API cudaError_t tarnFreeFenced(void* ptr);

// As tarnFree, for a block that no work uses. A context of its device is current.
TARN_API cudaError_t tarnFreeUnused(void* ptr);

// Makes a block that is a whole allocation of the driver's the caller's, to free with the driver.
TARN_API cudaError_t tarnDisown(void* ptr);

// These free cached memory with the driver's calls, which wait for the device, and which a capture
// allows only a thread in relaxed mode. The first also waits for frees that are behind a fence, and
// works after `main`, where it requires that the driver still does. The second keeps as much as a
// device's pool of whole allocations may, and stops counting a block before the driver has it back.
TARN_API cudaError_t tarnPoolReleaseCache(tarnPool_t pool);
TARN_API cudaError_t tarnPoolReleaseExcess(tarnPool_t pool);

// Calls `call` unless a capture is announced. tarnWillCapture waits for it to return.
TARN_API void tarnUnlessCapturing(void (*call)(void*), void* user_data);
}
// NOLINTEND(readability-identifier-naming)

#endif  // TARN_ALLOCATOR_API_INTERPOSER_CALLS_H_
