// The C functions of tarn/adapter.h.
#include <optional>

#include "allocator/api/handles.h"
#include "allocator/api/hits.h"
#include "allocator/api/process.h"
#include "tarn/adapter.h"

namespace tarn::api {
namespace {

tarnBlock Translate(const LiveBlock& block) {
  return {block.bytes.start.pointer(), block.bytes.size.count(), static_cast<uint64_t>(block.word),
          WrapAsZero(block.stream),    Wrap(block.pool),         Wrap(block.device),
          block.is_on_host ? 1 : 0};
}

int Answer(const std::optional<LiveBlock>& found, tarnBlock* block) {
  if (found && block != nullptr) *block = Translate(*found);
  return found ? 1 : 0;
}

template <typename Allocate>
cudaError_t MallocWithWord(const char* function, void** ptr, uint64_t word, Allocate allocate) {
  return Malloc(function, ptr, [&](Allocator& allocator) -> Result<Address> {
    if (word == 0 || word >= static_cast<uint64_t>(TensorWord::kMark)) {
      return Status(Code::kInvalidValue, "'word' is 0, or has its top bit set");
    }
    return allocate(allocator);
  });
}

}  // namespace

extern "C" {

TARN_API cudaError_t tarnBlockMallocAsync(void** ptr, size_t size, tarnPool_t pool,
                                          cudaStream_t stream, uint64_t word) {
  return MallocWithWord(__func__, ptr, word, [&](Allocator& allocator) {
    return allocator.AllocateAsync(Bytes(size), Unwrap(stream, DefaultStream::kLegacy),
                                   Contents::kAny, Unwrap(pool), Word{word});
  });
}

TARN_API cudaError_t tarnBlockMalloc(void** ptr, size_t size, tarnPool_t pool, uint64_t word) {
  return MallocWithWord(__func__, ptr, word, [&](Allocator& allocator) {
    return allocator.Allocate(Bytes(size), Unwrap(pool), Word{word});
  });
}

TARN_API void* tarnBlockTryMalloc(size_t size, tarnPool_t pool, tarnKnownStream stream) {
  return MallocIfHit(size, pool, stream, Word());
}

TARN_API int tarnBlockAt(const void* ptr, tarnBlock* block) {
  return Ask(__func__, [&](Allocator& allocator) {
    return Answer(allocator.BlockAt(Address::Of(ptr)), block);
  });
}

TARN_API int tarnBlockAround(const void* ptr, tarnBlock* block) {
  return Ask(__func__, [&](Allocator& allocator) {
    return Answer(allocator.BlockAround(Address::Of(ptr)), block);
  });
}

TARN_API int tarnBlockSwapWord(const void* ptr, uint64_t from, uint64_t to) {
  return Ask(__func__, [&](Allocator& allocator) {
    return allocator.SwapWord(Address::Of(ptr), Word{from}, Word{to});
  });
}

TARN_API cudaError_t tarnBlockForEach(tarnPool_t pool, void (*visit)(const tarnBlock*, void*),
                                      void* user_data) {
  const auto list = [&](Allocator& allocator) {
    if (visit == nullptr) return NullArgument("visit");
    for (const LiveBlock& live : allocator.BlocksWithWords(Unwrap(pool))) {
      const tarnBlock block = Translate(live);
      visit(&block, user_data);
    }
    return Status();
  };
  return Release(__func__, list, list);
}

TARN_API cudaError_t tarnExpectCapture(cudaStream_t stream, uint64_t* token) {
  return Call(__func__, [&](Allocator& allocator) {
    if (token == nullptr) return NullArgument("token");
    *token = allocator.graphs().Expect(Unwrap(stream, DefaultStream::kLegacy));
    return Status();
  });
}

TARN_API cudaError_t tarnForgetCapture(uint64_t token) {
  const auto forget = [&](Allocator& allocator) {
    allocator.graphs().ForgetExpected(token);
    return Status();
  };
  return Release(__func__, forget, forget);
}

TARN_API cudaError_t tarnAnyCapture(int* any) {
  return Call(__func__, [&](Allocator& allocator) {
    if (any == nullptr) return NullArgument("any");
    *any = allocator.graphs().AnyAnnouncedOrInProgress() ? 1 : 0;
    return Status();
  });
}

}  // extern "C"
}  // namespace tarn::api
