#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "bench/gpu/peers.h"
#include "bench/torch/plugin.h"

namespace tarn::bench {
namespace {

const TorchPlugin& LoadPlugin(const std::string& path, TorchMode mode) {
  // PyTorch reads these once, as it loads, and the second only if the first is unset.
  const bool expandable = mode == TorchMode::kExpandable;
  for (const char* name : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"}) {
    setenv(name, expandable ? "expandable_segments:True" : "expandable_segments:False", 1);
  }
  // Never closed: PyTorch's allocator lasts as long as the process.
  void* library = dlopen(path.c_str(), RTLD_NOW);
  const void* symbol = library == nullptr ? nullptr : dlsym(library, "tarn_torch_plugin");
  if (symbol == nullptr) throw std::runtime_error(dlerror());
  const auto& plugin = *static_cast<const TorchPlugin*>(symbol);
  if (plugin.start(expandable) != cudaSuccess) throw std::runtime_error(plugin.last_error());
  return plugin;
}

class TorchPeer final : public Peer {
 public:
  explicit TorchPeer(const TorchPlugin& plugin) : plugin_(plugin) {}
  ~TorchPeer() override { plugin_.empty_cache(); }

  cudaError_t Allocate(void** block, size_t size, cudaStream_t stream) override {
    return plugin_.allocate(block, size, stream);
  }
  // PyTorch orders a free on the stream that allocated the block.
  cudaError_t Free(void* block, cudaStream_t /*stream*/) override { return plugin_.free(block); }
  std::string Explain(cudaError_t /*error*/) override { return plugin_.last_error(); }

 private:
  TorchPlugin plugin_;
};

}  // namespace

std::unique_ptr<Peer> MakeTorch(const std::string& plugin, TorchMode mode) {
  return std::make_unique<TorchPeer>(LoadPlugin(plugin, mode));
}

}  // namespace tarn::bench
