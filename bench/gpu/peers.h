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

std::unique_ptr<Peer> MakeCudaMalloc();

// With the release threshold at its maximum, so that it keeps what it has taken.
std::unique_ptr<Peer> MakeCudaMallocAsync();

// CachingDeviceAllocator, with bins that double and no bound on its cache.
std::unique_ptr<Peer> MakeCub();

enum class TorchMode : uint8_t { kDefault, kExpandable };

// `plugin` is built from bench/torch/plugin.cc. A process can use only one mode.
std::unique_ptr<Peer> MakeTorch(const std::string& plugin, TorchMode mode);

// No allocator: every request gets the same buffer. What it costs is the harness and the kernels.
std::unique_ptr<Peer> MakeFloor(Bytes largest_block);

}  // namespace tarn::bench

#endif  // TARN_BENCH_GPU_PEERS_H_
