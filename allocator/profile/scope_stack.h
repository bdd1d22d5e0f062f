// The open scopes of one thread.
#ifndef TARN_ALLOCATOR_PROFILE_SCOPE_STACK_H_
#define TARN_ALLOCATOR_PROFILE_SCOPE_STACK_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/profile/catalog.h"
#include "allocator/profile/label_parts.h"
#include "allocator/profile/stats.h"

namespace tarn {

// Scopes are numbered as they open. So an open scope contains a block exactly if its number is at
// most that of the block's innermost scope, and a closed scope needs no memory.
//
// Only its thread opens scopes. Any thread may call the rest.
class ScopeStack {
 public:
  struct Scope {
    uint64_t serial = 0;
    profile::StringId tag{};
    SiteId site{};
    int64_t start = 0;
    ScopeStats stats;
  };

  explicit ScopeStack(uint32_t thread) : thread_(thread) {}

  // For a block allocated now, apart from its call stack.
  Label label() const { return label_.load(std::memory_order_relaxed); }

  // Returns the serial number.
  uint64_t Open(std::string_view name, Catalog& catalog);
  // These give nothing unless the scope is open. It need not be the innermost.
  std::optional<Scope> Find(uint64_t serial);
  std::optional<Scope> Close(uint64_t serial);

  void CountAllocation(LabelParts label, Bytes size);
  void CountFree(LabelParts label, Bytes size);

 private:
  uint64_t FullSerial(LabelParts label) const TARN_REQUIRES(lock_) {
    return opened_ - ((opened_ - label.serial) & LabelParts::kSerialMask);
  }
  void Relabel() TARN_REQUIRES(lock_);

  const uint32_t thread_;
  std::atomic<Label> label_{};
  SpinLock lock_;
  uint64_t opened_ TARN_GUARDED_BY(lock_) = 0;
  std::vector<Scope> open_ TARN_GUARDED_BY(lock_);  // Outermost first.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_SCOPE_STACK_H_
