// Ownership of the handles and descriptors of NVIDIA's libraries.
#ifndef TARN_OPS_CORE_OWNED_H_
#define TARN_OPS_CORE_OWNED_H_

#include <memory>
#include <string_view>
#include <type_traits>

#include "ops/core/check.h"

namespace tarn::ops {

template <auto kDestroy>
struct DestroyWith {
  void operator()(auto* handle) const { kDestroy(handle); }
};

template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, DestroyWith<kDestroy>>;

// Fills `owner` through a function such as cudnnCreate, whose name is `call`.
template <typename Owner, typename Function>
void Create(Owner& owner, Function create, std::string_view call) {
  typename Owner::pointer handle = nullptr;
  Check(create(&handle), call);
  owner.reset(handle);
}

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

inline Event NewEvent(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event = nullptr;
  TARN_OPS_CALL(cudaEventCreateWithFlags, &event, flags);
  return Event(event);
}

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_OWNED_H_
