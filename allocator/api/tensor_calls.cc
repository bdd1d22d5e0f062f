// The C functions of tarn/tensors.h for single tensors.
#include <optional>
#include <utility>

#include "allocator/api/hits.h"
#include "allocator/api/tensor_types.h"

namespace tarn::api {
namespace {

[[gnu::noinline]] tarnDropResult DropSlowly(Address start, tarnNote given) {
  OwnedNote note(given);
  tarnDropResult result = tarnDropNone;
  const auto drop = [&](Allocator& allocator, bool has_driver = true) {
    const std::optional<Tensor> tensor = allocator.tensors().Find(start);
    if (!tensor) return Status();
    if (tensor->is_foreign) {
      if (allocator.tensors().RemoveForeign(start)) result = tarnDropForeign;
    } else if (has_driver) {
      if (allocator.DropTensor(*tensor, note.Share())) result = tarnDropFreed;
    } else {
      allocator.Forget(start);
      result = tarnDropFreed;
    }
    return Status();
  };
  Release("tarnTensorDrop", drop, [&](Allocator& allocator) { return drop(allocator, false); });
  return result;
}

}  // namespace

extern "C" {

TARN_API cudaError_t tarnTensorMalloc(void** ptr, size_t size, tarnPool_t pool, cudaStream_t stream,
                                      tarnNote note) {
  OwnedNote owned(note);
  return Malloc(__func__, ptr, [&](Allocator& allocator) -> Result<Address> {
    if (pool == nullptr) return NullArgument("pool");
    return allocator.AllocateTensor(Bytes(size), Unwrap(stream, DefaultStream::kLegacy),
                                    *Unwrap(pool), owned.Share());
  });
}

TARN_API void* tarnTensorTryMalloc(size_t size, tarnPool_t pool, tarnKnownStream stream) {
  Allocator* const allocator = the_allocator.load(std::memory_order_acquire);
  if (allocator == nullptr || pool == nullptr || allocator->profiler().watching() ||
      allocator->tensors().history().is_on()) [[unlikely]]
    return nullptr;
  const Tensors::Shape shape = allocator->tensors().ShapeOf(Bytes(size), Unwrap(pool)->device());
  return MallocIfHit(shape.size.count(), pool, stream, shape.word.Pack());
}

TARN_API cudaError_t tarnTensorAddForeign(const tarnTensor* tensor) {
  return Call(__func__, [&](Allocator& allocator) -> Status {
    TARN_TRY(given, Unwrap(tensor));
    allocator.tensors().AddForeign(*std::move(given));
    return {};
  });
}

TARN_API tarnDropResult tarnTensorDrop(void* ptr, tarnNote note) {
  Allocator* const allocator = the_allocator.load(std::memory_order_acquire);
  if (allocator != nullptr && note.data == nullptr && !allocator->tensors().history().is_on() &&
      allocator->DropIfPlain(Address::Of(ptr))) [[likely]]
    return tarnDropFreed;
  return DropSlowly(Address::Of(ptr), note);
}

TARN_API int tarnTensorAt(const void* ptr, void (*visit)(const tarnTensor*, void*),
                          void* user_data) {
  return Ask(__func__, [&](Allocator& allocator) {
    const std::optional<Tensor> found = allocator.tensors().Find(Address::Of(ptr));
    if (found && visit != nullptr) {
      const tarnTensor tensor = Wrap(*found);
      visit(&tensor, user_data);
    }
    return found.has_value();
  });
}

}  // extern "C"
}  // namespace tarn::api
