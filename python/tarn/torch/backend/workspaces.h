// Keeps cuBLAS's workspaces out of regions.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_WORKSPACES_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_WORKSPACES_H_

#include <unordered_map>
#include <vector>

#include "block.h"
#include "device_pool.h"
#include "torch_api.h"

namespace tarn::pytorch {

// PyTorch allocates a stream's workspace at its first matrix product, and uses it for every later
// one. In a paused region it would break products that have nothing to do with that region.
class Workspaces {
 public:
  // Whether the calling thread's request, which will return to `caller`, is for a workspace.
  bool IsAskedBy(const void* caller);

  // For one that would have been in a private pool, among `owners`. PyTorch may free it while a
  // graph still has its address, and graphs of different pools may run at once. So the memory is
  // never anything but a workspace of that stream and those pools. It may give null.
  void* Lend(const Block& block, const std::vector<MempoolId_t>& owners, DevicePool& pool);
  // Returns whether the address is from Lend.
  bool TakeBack(const void* address);

 private:
  struct Loan {
    Block block;
    std::vector<MempoolId_t> owners;
    bool is_out = true;
  };

  c10::Synchronized<std::unordered_map<const void*, bool>> callers_;
  c10::Synchronized<std::vector<Loan>> loans_;
};

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_WORKSPACES_H_
