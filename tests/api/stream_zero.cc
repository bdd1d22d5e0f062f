#include "tests/api/stream_zero.h"

static_assert(__cplusplus == 201703L, "this file also proves that the C++ API is C++17");

namespace tarn::test_support {
namespace {

Buffer<float> MakeBuffer() { return {1, nullptr}; }

void DestroyBuffer(Buffer<float> buffer) { buffer.reset(); }

void UseTheRest() {
  StreamRef(nullptr).set_name("main");
  const ScopedOp op("step", nullptr);
  DeviceAllocator<char> allocator(nullptr);
  allocator.deallocate(allocator.allocate(1), 1);
  auto buffer = Buffer<char>::zeros(1, nullptr);
  buffer.record_stream(nullptr);
  buffer.set_stream(0);  // NOLINT(modernize-use-nullptr): as CUDA programs write it.
}

}  // namespace

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
StreamZeroUses PerThreadFile() { return {&MakeBuffer, &DestroyBuffer, &UseTheRest}; }
#else
StreamZeroUses LegacyFile() { return {&MakeBuffer, &DestroyBuffer, &UseTheRest}; }
#endif

}  // namespace tarn::test_support
