#include "allocator/profile/scope_stack.h"

#include <algorithm>
#include <string>

#include "allocator/profile/clock.h"

namespace tarn {

uint64_t ScopeStack::Open(std::string_view name, Catalog& catalog) {
  std::string path(catalog.Text(catalog.SiteOf(LabelParts::Of(label()).site).tag));
  if (!path.empty() && !name.empty()) path += '/';
  Scope scope{.tag = catalog.Intern(path.append(name)), .start = HostNow()};
  scope.site = catalog.Intern(Site{.tag = scope.tag});

  const Guard guard(lock_);
  scope.serial = ++opened_;
  open_.push_back(scope);
  Relabel();
  return scope.serial;
}

std::optional<ScopeStack::Scope> ScopeStack::Find(uint64_t serial) {
  const Guard guard(lock_);
  const auto found = std::ranges::find(open_, serial, &Scope::serial);
  return found != open_.end() ? std::optional(*found) : std::nullopt;
}

std::optional<ScopeStack::Scope> ScopeStack::Close(uint64_t serial) {
  const Guard guard(lock_);
  const auto found = std::ranges::find(open_, serial, &Scope::serial);
  if (found == open_.end()) return std::nullopt;
  const Scope closed = *found;
  open_.erase(found);
  Relabel();
  return closed;
}

void ScopeStack::CountAllocation(LabelParts label, Bytes size) {
  const Guard guard(lock_);
  const uint64_t innermost = FullSerial(label);
  for (Scope& scope : open_) {
    if (scope.serial > innermost) break;
    ScopeStats& stats = scope.stats;
    stats.live += size;
    stats.peak_live = std::max(stats.peak_live, stats.live);
    stats.allocated += size;
    ++stats.allocations;
  }
}

void ScopeStack::CountFree(LabelParts label, Bytes size) {
  const Guard guard(lock_);
  const uint64_t innermost = FullSerial(label);
  for (Scope& scope : open_) {
    if (scope.serial > innermost) break;
    scope.stats.live = Excess(scope.stats.live, size);
  }
}

void ScopeStack::Relabel() {
  label_.store(
      open_.empty() ? Label() : LabelParts{open_.back().site, open_.back().serial, thread_}.Pack(),
      std::memory_order_relaxed);
}

}  // namespace tarn
