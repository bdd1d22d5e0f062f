// The allocators that the benchmarks compare, all on device 0.
#ifndef TARN_BENCH_GPU_PEERS_H_
#define TARN_BENCH_GPU_PEERS_H_

#include <memory>
#include <string>

#include "allocator/base/units.h"
#include "bench/harness/peer.h"

namespace tarn::bench {

// A new pool with the default options, through the C API.
std::unique_ptr<Peer> MakeTarn();

// The same through a tarn::Stream, which takes the place of whatever stream a call names.
std::unique_ptr<Peer> MakeTarnOnItsStream();

// The same through the C API, on streams that it promises. For one thread, and streams that last.
std::unique_ptr<Peer> MakeTarnOnPromisedStreams();

// Pinned host memory.
enum class PinnedFree : uint8_t { kWaits, kInStreamOrder };
std::unique_ptr<Peer> MakeTarnPinned(PinnedFree free);
std::unique_ptr<Peer> MakeCudaMallocHost();

std::unique_ptr<Peer> MakeCudaMalloc();

// With the release threshold at its maximum, so that it keeps what it has taken.
std::unique_ptr<Peer> MakeCudaMallocAsync();

// CachingDeviceAllocator, with bins that double and no bound on its cache.
std::unique_ptr<Peer> MakeCub();

// `plugin` is built from bench/torch/plugin.cc or bench/rmm/plugin.cc.
std::unique_ptr<Peer> MakeFromPlugin(const std::string& plugin, const std::string& name);

// No allocator: every request gets the same buffer. What it costs is the harness and the kernels.
std::unique_ptr<Peer> MakeFloor(Bytes largest_block);

// No allocator either, and no memory: each call only asks the driver what Tarn has to know about a
// tarn::Stream, or about a plain handle.
enum class Queries : uint8_t { kCapture, kCaptureAndId };
std::unique_ptr<Peer> MakeQueries(Queries queries);

}  // namespace tarn::bench

#endif  // TARN_BENCH_GPU_PEERS_H_
