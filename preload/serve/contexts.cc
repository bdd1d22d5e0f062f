#include "preload/serve/contexts.h"

#include <algorithm>
#include <optional>
#include <string>

#include "preload/driver/driver.h"
#include "preload/serve/blocks.h"
#include "preload/serve/ordered_pools.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {
namespace {

using Origin = Context::Origin;

constexpr int kPinnedDevice = -1;  // As tarnPoolCreate takes it.

// From then on Tarn's fences cover the context.
CUresult MakeKnownToTarn(CUcontext handle) {
  return WithContext(handle, [] { return AsResult(Tarn().Free(nullptr)); });
}

// Blocks are zeroed, as the driver's are in practice. Mapped pages, if the user chooses them, stay
// at one address, since the program may register any for RDMA. TARN_OPTIONS overrides both. The
// hooks make a free's wait themselves.
tarnPool_t MakePool(const std::string& name, int device) {
  const TarnLibrary& tarn = Tarn();
  std::string options = "zero=free,moves=off," + tarn.options_text + ",free=defer";
  if (tarn.options.backing == Backing::kWhole) options += ",backing=whole";
  tarnPool_t pool = nullptr;
  if (tarn.PoolCreateNamed(&pool, name.c_str(), device, options.c_str()) != cudaSuccess) {
    Warn(std::string("a context's allocations go to the driver: ") + tarn.GetLastErrorMessage());
  }
  return pool;
}

}  // namespace

void Contexts::NoteCreated(CUcontext handle) {
  const Guard guard(mutex_);
  created_.insert(handle);
  any_created_ = true;
}

void Contexts::NoteDestroying(CUcontext handle) {
  const Guard guard(mutex_);
  created_.erase(handle);
}

void Contexts::RegisterCreated() {
  if (!any_created_) return;
  const Guard guard(mutex_);
  ForgetEndedLocked();
  for (CUcontext handle : std::set(created_)) {
    if (const std::optional<uint64_t> id = IdOf(handle)) Add(handle, *id);
  }
  created_.clear();
  any_created_ = false;
}

std::vector<const Context*> Contexts::RegisterAll() {
  RegisterCreated();
  const int devices = DeviceCount();
  for (CUdevice device = 0; device < devices; ++device) {
    if (FindPrimary(device) == nullptr) Register(PrimaryOf(device));
  }
  const Guard guard(mutex_);
  return living_;
}

bool Contexts::AnyBeside(const Context& context) {
  const int devices = DeviceCount();
  for (CUdevice device = 0; device < devices; ++device) {
    const bool is_this = context.origin == Origin::kPrimary && context.device == device;
    if (!is_this && PrimaryIsActive(device)) return true;
  }
  const Guard guard(mutex_);
  return living_.size() + created_.size() > 1;
}

const Context* Contexts::Register(CUcontext handle) {
  static constinit thread_local const Context* last = nullptr;
  const std::optional<uint64_t> id = IdOf(handle);
  if (!id) return nullptr;
  const auto matches = [&](const Context* each) {
    return each->id == *id && each->handle == handle;
  };
  if (last != nullptr && matches(last)) [[likely]]
    return last;

  const Guard guard(mutex_);
  const auto found = std::ranges::find_if(living_, matches);
  if (found != living_.end()) return last = *found;
  ForgetEndedLocked();  // So that their pools are used again.
  return last = Add(handle, *id);
}

std::vector<const Context*> Contexts::On(CUdevice device) {
  const Guard guard(mutex_);
  return KnownOn(device);
}

const Context* Contexts::Find(CUcontext handle) {
  const Guard guard(mutex_);
  const auto found = std::ranges::find(living_, handle, &Context::handle);
  return found != living_.end() && (*found)->pools != nullptr ? *found : nullptr;
}

const Context* Contexts::FindPrimary(CUdevice device) {
  const std::vector<const Context*> known = On(device);
  const auto found = std::ranges::find(known, Origin::kPrimary, &Context::origin);
  return found != known.end() ? *found : nullptr;
}

const Context* Contexts::OwnerOf(tarnPool_t pool) const {
  for (const ContextPools& each : pools_) {
    if (pool == each.device || pool == each.pinned) return each.owner;
  }
  return nullptr;
}

void Contexts::NotePeer(const Context& user, const Context& owner) {
  const Guard guard(mutex_);
  users_and_owners_.emplace(&user, &owner);
  owner.pools->had_peers = true;
}

void Contexts::ForgetPeer(CUcontext user, CUcontext owner) {
  const Guard guard(mutex_);
  std::erase_if(users_and_owners_, [&](const auto& pair) {
    return pair.first->handle == user && pair.second->handle == owner;
  });
}

std::vector<const Context*> Contexts::PeersOf(const Context& owner) {
  const Guard guard(mutex_);
  std::vector<const Context*> peers;
  for (const auto& [user, owner_of_pair] : users_and_owners_) {
    if (owner_of_pair == &owner) peers.push_back(user);
  }
  return peers;
}

// Tarn drops all of a device's blocks when its last context ends, but CUDA promises that those
// from cuMemAllocAsync survive.
void Contexts::PrepareEnd(const Context& context) {
  const Guard guard(mutex_);
  const std::vector<const Context*> known = KnownOn(context.device);
  if (BlocksIn(ExistingOrderedPool(context.device)).empty()) {
    const auto own = std::ranges::find(known, Origin::kOwn, &Context::origin);
    if (own != known.end()) driver::CtxDestroy_v2((*own)->handle);
    return;
  }
  CUcontext own = nullptr;
  if (known.size() > 1 || driver::CtxCreate_v2(&own, 0, context.device) != CUDA_SUCCESS) return;
  MakeKnownToTarn(own);
  driver::CtxPopCurrent_v2(&own);
  all_.push_back({own, IdOf(own).value_or(0), context.device, Origin::kOwn});
  living_.push_back(&all_.back());
}

void Contexts::ForgetEnded() {
  const Guard guard(mutex_);
  ForgetEndedLocked();
}

const Context* Contexts::Add(CUcontext handle, uint64_t id) {
  Context& context = all_.emplace_back(Context{handle, id});
  living_.push_back(&context);
  if (WithContext(handle, [&] { return driver::CtxGetDevice(&context.device); }) != CUDA_SUCCESS) {
    return &context;
  }
  context.origin = created_.erase(handle) != 0           ? Origin::kCreated
                   : handle == PrimaryOf(context.device) ? Origin::kPrimary
                                                         : Origin::kOther;
  if (context.origin != Origin::kOther && StateOfTarn() == TarnState::kServing &&
      MakeKnownToTarn(handle) == CUDA_SUCCESS) {
    context.pools = UnownedPools(context.device);
  }
  if (context.pools != nullptr) context.pools->owner = &context;
  return &context;
}

// Makes them if need be. Null after a failure.
ContextPools* Contexts::UnownedPools(CUdevice device) {
  int owned = 0;
  for (ContextPools& each : pools_) {
    if (each.gpu != device) continue;
    if (each.owner == nullptr) return &each;
    ++owned;
  }
  std::string place = " on device " + std::to_string(device);
  if (owned != 0) place += ", context " + std::to_string(owned + 1);
  tarnPool_t pinned = MakePool("cudaMallocHost" + place, kPinnedDevice);
  tarnPool_t on_device = pinned != nullptr ? MakePool("cudaMalloc" + place, device) : nullptr;
  return on_device != nullptr ? &pools_.Append(device, on_device, pinned) : nullptr;
}

std::vector<const Context*> Contexts::KnownOn(CUdevice device) {
  std::vector<const Context*> known;
  std::ranges::copy_if(living_, std::back_inserter(known), [&](const Context* each) {
    return each->device == device && (each->pools != nullptr || each->origin == Origin::kOwn);
  });
  return known;
}

void Contexts::ForgetEndedLocked() {
  std::vector<const Context*> ended;
  std::erase_if(living_, [&](const Context* each) {
    if (IdOf(each->handle) == each->id) return false;
    ended.push_back(each);
    return true;
  });
  for (const Context* context : ended) {
    std::erase_if(users_and_owners_, [&](const auto& pair) {
      return pair.first == context || pair.second == context;
    });
    if (context->pools == nullptr) continue;
    FreeBlocksOf(*context);
    context->pools->owner = nullptr;
  }
}

// Asking for statistics makes Tarn notice the end. It then drops the driver's allocations, which
// went with the context, but mapped pages only with the device's last.
void Contexts::FreeBlocksOf(const Context& ended) {
  tarnPool_t pool = ended.pools->device;
  const std::vector<const Context*> survivors = KnownOn(ended.device);
  const tarnStats stats = Tarn().Stats(pool);
  if (stats.reserved_bytes + stats.overflow_reserved_bytes == 0 || survivors.empty()) return;
  WithContext(survivors.front()->handle, [&] {
    for (const CUdeviceptr start : BlocksIn(pool)) {
      if (const auto block = Claim(start, CU_MEMORYTYPE_DEVICE))
        Tarn().FreeUnused(block->pointer());
    }
    return AsResult(Tarn().PoolTrimTo(pool, 0));
  });
}

Contexts& TheContexts() {
  static Contexts& contexts = *new Contexts();
  return contexts;
}

}  // namespace tarn::preload
