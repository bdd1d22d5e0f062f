// The C functions of tarn/adapter.h.
#include <optional>

#include "allocator/api/handles.h"
#include "allocator/api/hits.h"
#include "allocator/api/process.h"
#include "tarn/adapter.h"

namespace tarn::api {
namespace {

tarnBlock Translate(const LiveBlock& block) {
  return {block.bytes.start.pointer(),
          block.bytes.size.count(),
          static_cast<uint64_t>(block.word),
          block.stream == kLegacyStream ? nullptr : Wrap(block.stream),
          Wrap(block.pool),
          block.device == kHost ? -1 : static_cast<int>(block.device),
          block.is_on_host ? 1 : 0};
}

[[gnu::always_inline]] inline int Answer(const std::optional<LiveBlock>& found, tarnBlock* block) {
  if (found && block != nullptr) *block = Translate(*found);
  return found ? 1 : 0;
}

// For a question that makes no driver call, and so can be asked after `main`.
template <typename Question>
int Ask(const char* function, Question question) {
  Allocator* const running = the_allocator.load(std::memory_order_acquire);
  Allocator* const allocator = running != nullptr ? running : EndingAllocator();
  int answer = 0;
  Run(function, [&] {
    if (allocator != nullptr) answer = question(*allocator);
    return Status();
  });
  return answer;
}

template <typename Allocate>
cudaError_t MallocWithWord(const char* function, void** ptr, uint64_t word, Allocate allocate) {
  return Malloc(function, ptr, [&](Allocator& allocator) -> Result<Address> {
    if (word == 0) return Status(Code::kInvalidValue, "'word' is 0");
    return allocate(allocator);
  });
}

[[gnu::noinline]] int DropSlowly(Address start, Word mark, tarnBlock* block) {
  std::optional<LiveBlock> found;
  const auto drop = [&](Allocator& allocator) {
    found = allocator.Drop(start, mark);
    return Status();
  };
  Release("tarnBlockDrop", drop, [&](Allocator& allocator) {
    found = allocator.BlockAt(start);
    if (found && !HasMark(found->word, mark)) found.reset();
    if (found) allocator.Forget(start);
  });
  return Answer(found, block);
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

TARN_API void* tarnBlockTryMalloc(size_t size, tarnPool_t pool, tarnKnownStream stream,
                                  uint64_t word) {
  const KnownStream known = Unwrap(stream);
  return stream.id != 0 ? MallocIfHit(size, Unwrap(pool), known, Word{word})
                        : MallocIfHit(size, Unwrap(pool), known.handle, Word{word});
}

TARN_API int tarnBlockDrop(void* ptr, uint64_t mark, tarnBlock* block) {
  Allocator* const allocator = the_allocator.load(std::memory_order_acquire);
  if (allocator != nullptr &&
      Answer(allocator->DropIfPlain(Address::Of(ptr), Word{mark}), block) != 0) {
    return 1;
  }
  return DropSlowly(Address::Of(ptr), Word{mark}, block);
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
