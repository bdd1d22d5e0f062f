// The process's one libtarn.so, which is loaded when the program first needs it.
#ifndef TARN_PRELOAD_SERVE_TARN_LIBRARY_H_
#define TARN_PRELOAD_SERVE_TARN_LIBRARY_H_

#include <cuda.h>
#include <tarn/adapter.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/api/interposer_calls.h"
#include "allocator/pool/options.h"

#define TARN_LIBRARY_CALLS(X) \
  X(AddOutOfMemoryHandler)    \
  X(BlockAround)              \
  X(BlockAt)                  \
  X(BlockForEach)             \
  X(BlockMalloc)              \
  X(BlockMallocAsync)         \
  X(BlockSwapWord)            \
  X(DidCapture)               \
  X(Disown)                   \
  X(Free)                     \
  X(FreeAsync)                \
  X(FreeFenced)               \
  X(FreeUnused)               \
  X(GetLastErrorMessage)      \
  X(GetStreamStatsSized)      \
  X(PointerGetInfoSized)      \
  X(PoolCreateNamed)          \
  X(PoolEnableAccess)         \
  X(PoolGetStatsSized)        \
  X(PoolReleaseCache)         \
  X(PoolReleaseExcess)        \
  X(PoolResetPeaks)           \
  X(PoolTrimTo)               \
  X(ProfileFlush)             \
  X(StreamFence)              \
  X(TrimTo)                   \
  X(UnlessCapturing)          \
  X(WillCapture)

namespace tarn::preload {

struct TarnLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is the name being declared.
#define TARN_DECLARE(name) decltype(&tarn##name) name = nullptr;
  TARN_LIBRARY_CALLS(TARN_DECLARE)
#undef TARN_DECLARE

  // All zeros after a failure.
  tarnStats Stats(tarnPool_t pool) const;

  std::string options_text;  // TARN_OPTIONS.
  Options options;           // The same, with `backing` as cuMemAlloc's pools have it.
};

enum class TarnState : uint8_t {
  kUnused,
  kStarting,
  kServing,
  kEnding,  // After `main`: its blocks can still be freed.
  kOff,     // It could not start, or this is a forked child.
};

TarnState StateOfTarn();
bool TarnMayHoldBlocks();

// Returns whether Tarn is serving. If it cannot start, this says why on standard error, once. It
// does not wait for another thread that is starting Tarn: that needs the loader's lock, which the
// caller may hold.
bool StartTarn();
// The same, but it waits.
bool AwaitTarn();
// Whether the calling thread is starting Tarn.
bool IsStartingTarn();

// Requires TarnMayHoldBlocks().
const TarnLibrary& Tarn();

// As tarnWillCapture and tarnDidCapture, but they also work before Tarn starts, which then learns
// of the captures in progress.
void WillCapture();
void DidCapture();
bool AnyCapture();

// For the few options that matter before Tarn starts.
Result<Options> OptionsInEnvironment();

// The runtime's error codes are the driver's.
inline CUresult AsResult(cudaError_t error) { return static_cast<CUresult>(error); }

void Warn(std::string_view message);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_TARN_LIBRARY_H_
