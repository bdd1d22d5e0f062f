#include "allocator/api/interposer_calls.h"

#include "allocator/api/handles.h"
#include "allocator/api/process.h"

using tarn::Address;
using tarn::Allocator;
using tarn::api::Call;
using tarn::api::Release;
using tarn::api::Unwrap;

cudaError_t tarnFreeFenced(void* ptr) {
  return Release(
      __func__, [&](Allocator& allocator) { return allocator.FreeFenced(Address::Of(ptr)); },
      [&](Allocator& allocator) { allocator.Forget(Address::Of(ptr)); });
}

cudaError_t tarnFreeUnused(void* ptr) {
  return Release(
      __func__, [&](Allocator& allocator) { return allocator.FreeUnused(Address::Of(ptr)); },
      [&](Allocator& allocator) { allocator.Forget(Address::Of(ptr)); });
}

cudaError_t tarnDisown(void* ptr) {
  return Release(
      __func__, [&](Allocator& allocator) { return allocator.Disown(Address::Of(ptr)); },
      [&](Allocator& allocator) { allocator.Forget(Address::Of(ptr)); });
}

cudaError_t tarnPoolReleaseCache(tarnPool_t pool) {
  const auto release = [&](Allocator& allocator) { return allocator.ReleaseCache(*Unwrap(pool)); };
  return Release(__func__, release, [&](Allocator& allocator) { (void)release(allocator); });
}

cudaError_t tarnPoolReleaseExcess(tarnPool_t pool) {
  return Call(__func__,
              [&](Allocator& allocator) { return allocator.ReleaseExcess(*Unwrap(pool)); });
}

void tarnUnlessCapturing(void (*call)(void*), void* user_data) {
  const auto attempt = [&](Allocator& allocator) {
    if (const auto permit = allocator.graphs().TryPermitUnlessAnnounced()) call(user_data);
    return tarn::Status();
  };
  tarn::api::Release(__func__, attempt, attempt);
}
