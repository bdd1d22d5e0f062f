#include "tests/api/fake_c_api.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tarn::fake_c_api {
namespace {

// A handle is its number times this, which keeps it clear of CUDA's special streams.
constexpr uintptr_t kHandleStep = 256;

struct State {
  std::vector<std::string> calls;
  uintptr_t blocks = 0;
  uintptr_t streams = 0;
  uintptr_t pools = 0;
  int device = 0;
  int successes_left = -1;
  cudaError_t failure = cudaSuccess;
  std::string message;
  std::vector<size_t> row_counts = {0};
};

State state;

std::string Numbered(const char* letter, const void* handle) {
  return letter + std::to_string(reinterpret_cast<uintptr_t>(handle) / kHandleStep);
}

std::string Text(void* block) { return Numbered("b", block); }
std::string Text(tarnPool_t pool) { return pool == nullptr ? "default" : Numbered("p", pool); }
std::string Text(size_t number) { return std::to_string(number); }
std::string Text(const char* text) { return std::string("'") + text + "'"; }
std::string Text(cudaStream_t stream) {
  if (stream == nullptr) return "zero";
  if (stream == cudaStreamLegacy) return "legacy";
  return stream == cudaStreamPerThread ? "per-thread" : Numbered("s", stream);
}

uint64_t IdOf(cudaStream_t stream) { return reinterpret_cast<uintptr_t>(stream) + 1; }
std::string Text(tarnKnownStream stream) {
  return Text(stream.handle) + (stream.id == IdOf(stream.handle) ? "" : " with a wrong id");
}

template <typename... Arguments>
cudaError_t Log(std::string call, Arguments... arguments) {
  (call.append(" ").append(Text(arguments)), ...);
  state.calls.push_back(std::move(call));
  return state.successes_left-- == 0 ? state.failure : cudaSuccess;
}

template <typename Handle>
cudaError_t Issue(cudaError_t code, Handle* handle, uintptr_t& issued) {
  *handle = code == cudaSuccess ? reinterpret_cast<Handle>(++issued * kHandleStep) : nullptr;
  return code;
}

template <typename Row>
cudaError_t ReadRows(Row* rows, size_t capacity, size_t* count, size_t struct_size) {
  if (struct_size != sizeof(Row)) return cudaErrorInvalidValue;
  *count = state.row_counts.front();
  if (state.row_counts.size() > 1) state.row_counts.erase(state.row_counts.begin());
  for (size_t i = 0; i < std::min(capacity, *count); ++i) rows[i] = Row{.stream_id = 100 + i};
  return cudaSuccess;
}

}  // namespace

void Reset() { state = {}; }

std::vector<std::string> TakeCalls() { return std::exchange(state.calls, {}); }

void FailAfter(int successes, cudaError_t code, const std::string& message) {
  state.successes_left = successes;
  state.failure = code;
  state.message = message;
}

void SetRowCounts(const std::vector<size_t>& counts) { state.row_counts = counts; }

extern "C" {

cudaError_t cudaGetDevice(int* device) {
  *device = state.device;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  state.device = device;
  return Log(__func__, static_cast<size_t>(device));
}

const char* tarnGetLastErrorMessage() { return state.message.c_str(); }

cudaError_t tarnMallocFromPoolAsync(void** ptr, size_t size, tarnPool_t pool, cudaStream_t stream) {
  return Issue(Log(__func__, size, pool, stream), ptr, state.blocks);
}
cudaError_t tarnCallocFromPoolAsync(void** ptr, size_t size, tarnPool_t pool, cudaStream_t stream) {
  return Issue(Log(__func__, size, pool, stream), ptr, state.blocks);
}
cudaError_t tarnMallocFromPool(void** ptr, size_t size, tarnPool_t pool) {
  return Issue(Log(__func__, size, pool), ptr, state.blocks);
}
cudaError_t tarnFreeAsync(void* ptr, cudaStream_t stream) { return Log(__func__, ptr, stream); }
cudaError_t tarnMallocKnownAsync(void** ptr, size_t size, tarnPool_t pool, tarnKnownStream stream) {
  return Issue(Log(__func__, size, pool, stream), ptr, state.blocks);
}
cudaError_t tarnFreeKnownAsync(void* ptr, tarnKnownStream stream) {
  return Log(__func__, ptr, stream);
}
cudaError_t tarnFree(void* ptr) { return Log(__func__, ptr); }
cudaError_t tarnRecordStream(void* ptr, cudaStream_t stream) { return Log(__func__, ptr, stream); }

cudaError_t tarnPoolCreate(tarnPool_t* pool, int device, const char* options) {
  return Issue(Log(__func__, static_cast<size_t>(device), options), pool, state.pools);
}
cudaError_t tarnGetDefaultPool(tarnPool_t* pool, int device) {
  return Issue(Log(__func__, static_cast<size_t>(device)), pool, state.pools);
}
cudaError_t tarnPoolCreateNamed(tarnPool_t* pool, const char* name, int device,
                                const char* options) {
  return Issue(Log(__func__, name, static_cast<size_t>(device), options), pool, state.pools);
}
cudaError_t tarnPoolFind(tarnPool_t* pool, const char* name) {
  return Issue(Log(__func__, name), pool, state.pools);
}
cudaError_t tarnGetHostPool(tarnPool_t* pool) { return Issue(Log(__func__), pool, state.pools); }
cudaError_t tarnPoolEnableAccess(tarnPool_t pool, int peer_device) {
  return Log(__func__, pool, static_cast<size_t>(peer_device));
}
cudaError_t tarnPoolDestroy(tarnPool_t pool) { return Log(__func__, pool); }
cudaError_t tarnPoolResetPeaks(tarnPool_t pool) { return Log(__func__, pool); }
cudaError_t tarnPoolPause(tarnPool_t pool, tarnPauseMode mode) {
  return Log(__func__, pool, static_cast<size_t>(mode));
}
cudaError_t tarnPoolResume(tarnPool_t pool) { return Log(__func__, pool); }
cudaError_t tarnPoolReleaseHostBuffers(tarnPool_t pool) { return Log(__func__, pool); }
cudaError_t tarnPoolTrimTo(tarnPool_t pool, size_t bytes_to_keep) {
  return Log(__func__, pool, bytes_to_keep);
}

cudaError_t tarnStreamCreate(cudaStream_t* stream, unsigned int flags, int priority) {
  return Issue(Log(__func__, size_t{flags}, std::to_string(priority).c_str()), stream,
               state.streams);
}
cudaError_t tarnStreamIdentify(tarnKnownStream* known, cudaStream_t stream) {
  *known = {stream, IdOf(stream)};
  return cudaSuccess;
}
cudaError_t tarnStreamPromise(tarnKnownStream* known, cudaStream_t stream) {
  *known = {stream, IdOf(stream)};
  return Log(__func__, stream);
}
cudaError_t tarnStreamDestroy(cudaStream_t stream) { return Log(__func__, stream); }
cudaError_t tarnStreamSetName(cudaStream_t stream, const char* name) {
  return Log(__func__, stream, name);
}

// An op's handle is its stream's.
cudaError_t tarnOpBegin(tarnOp_t* op, const char* name, cudaStream_t stream) {
  *op = reinterpret_cast<tarnOp_t>(stream);
  return Log(__func__, name, stream);
}
cudaError_t tarnOpEnd(tarnOp_t op) { return Log(__func__, reinterpret_cast<cudaStream_t>(op)); }

cudaError_t tarnPoolGetStatsSized(tarnPool_t pool, tarnStats* stats, size_t struct_size) {
  *stats = {.allocations = state.blocks};
  return struct_size == sizeof(tarnStats) ? Log(__func__, pool) : cudaErrorInvalidValue;
}
cudaError_t tarnGetStreamStatsSized(tarnStreamStats* rows, size_t capacity, size_t* count,
                                    size_t struct_size) {
  return ReadRows(rows, capacity, count, struct_size);
}
cudaError_t tarnGetOpStatsSized(tarnOpStats* rows, size_t capacity, size_t* count,
                                size_t struct_size) {
  return ReadRows(rows, capacity, count, struct_size);
}

}  // extern "C"

}  // namespace tarn::fake_c_api
