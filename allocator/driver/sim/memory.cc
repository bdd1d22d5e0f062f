#include "allocator/driver/sim/memory.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "allocator/driver/pass_on.h"

namespace tarn::sim {
namespace {

constexpr Address kLowestAddress(uint64_t{1} << 40);
constexpr Bytes kPlainAlignment(512);
constexpr int kMostDevices = 63;

uint64_t Bit(DeviceId device) { return uint64_t{1} << static_cast<int>(device); }

bool IsSane(Range range) { return range.start < range.end(); }

}  // namespace

Memory::Memory(const SimConfig& config, Violations& violations)
    : config_(config),
      violations_(violations),
      // Aligned to the granularity and no more, which is all that the driver promises.
      addresses_({kLowestAddress + config.granularity, config.address_space}) {
  TARN_CHECK(config.devices >= 1 && config.devices <= kMostDevices);
  devices_.resize(config.devices, Device{.held_by_others = config.held_by_others});
  devices_.emplace_back();
}

Bytes Memory::Available(DeviceId device) {
  const Device& state = this->device(device);
  return Excess(device == host() ? config_.host_capacity : config_.capacity,
                state.used + state.held_by_others);
}

Code Memory::ReserveAddresses(Bytes size, Address& start) {
  if (!config_.can_map) return Code::kNotSupported;
  if (!size || !Aligned(size)) return Code::kInvalidValue;
  if (size > config_.largest_reservation) return Code::kOutOfMemory;
  const std::optional<Address> found = addresses_.Take(size);
  if (!found) return Code::kOutOfMemory;
  start = *found;
  return Code::kOk;
}

Code Memory::ReleaseAddresses(Range range) {
  const auto span = addresses_.spans().find(range.start);
  if (span == addresses_.spans().end() || span->second != range.size) return Code::kInvalidValue;
  if (mappings_.lower_bound(range.start) != mappings_.lower_bound(range.end())) {
    return Code::kInvalidValue;
  }
  addresses_.Release(range.start);
  return Code::kOk;
}

Code Memory::CreatePage(DeviceId device, Bytes size, PageHandle& page) {
  return Has(device) ? CreatePageOn(device, size, page) : Code::kInvalidDevice;
}

Code Memory::CreateHostPage(DeviceId device, Bytes size, PageHandle& page) {
  if (!config_.can_map_host) return Code::kNotSupported;
  return Has(device) ? CreatePageOn(host(), size, page) : Code::kInvalidDevice;
}

Code Memory::CreatePageOn(DeviceId holder, Bytes size, PageHandle& page) {
  if (!config_.can_map) return Code::kNotSupported;
  if (!size || !Aligned(size)) return Code::kInvalidValue;
  if (size > Available(holder)) return Code::kOutOfMemory;
  page = AddPage(holder, size);
  return Code::kOk;
}

Code Memory::ReleasePage(PageHandle page) {
  const auto found = pages_.find(page);
  if (found == pages_.end() || found->second.handles == 0) {
    violations_.DeadHandle("page", static_cast<uint64_t>(page));
    return Code::kInvalidHandle;
  }
  --found->second.handles;
  ReturnIfUnused(page);
  return Code::kOk;
}

Code Memory::Map(Range range, PageHandle page) {
  const auto found = pages_.find(page);
  if (found == pages_.end() || found->second.handles == 0) {
    violations_.DeadHandle("page", static_cast<uint64_t>(page));
    return Code::kInvalidHandle;
  }
  if (!Aligned(range.start - Address()) || !InOneReservation(range)) return Code::kInvalidValue;
  if (range.size != found->second.size) return Code::kNotSupported;
  if (const auto after = mappings_.lower_bound(range.end()); after != mappings_.begin()) {
    const auto& [start, mapping] = *std::prev(after);
    if (start + mapping.size > range.start) return Code::kInvalidValue;
  }
  AddMapping(range.start, page);
  return Code::kOk;
}

Code Memory::GrantAccess(Range range, DeviceId device) {
  if (!Has(device)) return Code::kInvalidDevice;
  if (!IsWholeMappings(range)) return Code::kInvalidValue;
  const auto end = mappings_.lower_bound(range.end());
  for (auto it = mappings_.find(range.start); it != end; ++it) {
    const DeviceId holder = it->second.device;
    if (holder != host() && CanAccessPeer(device, holder) != Code::kOk) return Code::kInvalidDevice;
  }
  for (auto it = mappings_.find(range.start); it != end; ++it) it->second.access |= Bit(device);
  return Code::kOk;
}

Code Memory::GrantHostAccess(Range range) {
  if (!IsWholeMappings(range)) return Code::kInvalidValue;
  const auto end = mappings_.lower_bound(range.end());
  for (auto it = mappings_.find(range.start); it != end; ++it) {
    if (it->second.device != host()) return Code::kInvalidValue;
    it->second.access |= Bit(host());
  }
  return Code::kOk;
}

Code Memory::Unmap(Range range) {
  if (!IsWholeMappings(range)) return Code::kInvalidValue;
  RemoveMappings(range);
  return Code::kOk;
}

Code Memory::IdentifyMapping(Address address, Range& mapping, uint64_t& id) const {
  const auto after = mappings_.upper_bound(address);
  if (after == mappings_.begin()) return Code::kInvalidValue;
  const auto& [start, found] = *std::prev(after);
  if (address >= start + found.size || plain_.contains(start)) return Code::kInvalidValue;
  mapping = {start, found.size};
  id = static_cast<uint64_t>(found.page);
  return Code::kOk;
}

Code Memory::ExportPage(Address address, Range& mapping, Descriptor& exported) const {
  if (!config_.can_share_pages) return Code::kInvalidValue;
  uint64_t page = 0;
  TARN_PASS_ON(IdentifyMapping(address, mapping, page));
  if (pages_.at(PageHandle{page}).device == host()) return Code::kInvalidValue;
  exported = Descriptor(eventfd(static_cast<unsigned>(page), EFD_CLOEXEC | EFD_NONBLOCK));
  return Code::kOk;
}

Code Memory::ImportPage(const Descriptor& exported, PageHandle& page) {
  eventfd_t handle = 0;
  if (eventfd_read(exported.get(), &handle) != 0 || !pages_.contains(PageHandle{handle})) {
    return Code::kInvalidValue;
  }
  page = PageHandle{handle};
  ++pages_.at(page).handles;
  return Code::kOk;
}

Code Memory::AllocatePlain(const Context& context, Bytes size, Kind kind, Address& start) {
  const DeviceId owner = kind == Kind::kPinned ? host() : context.device;
  if (!size) return Code::kInvalidValue;
  if (size > Available(owner)) return Code::kOutOfMemory;
  // The driver packs small allocations together, and gives large device ones whole pages.
  const bool packed = size <= MiB(1) || kind == Kind::kPinned;
  const Bytes taken = RoundUp(size, packed ? kPlainAlignment : config_.granularity);
  if (taken > Available(owner)) return Code::kOutOfMemory;
  const std::optional<Address> found = addresses_.Take(RoundUp(taken, config_.granularity));
  if (!found) return Code::kOutOfMemory;

  start = *found;
  const PageHandle page = AddPage(owner, taken);
  AddMapping(start, page);
  pages_.at(page).handles = 0;
  pages_.at(page).plain = true;
  ++plain_pages_;
  uint64_t& access = mappings_.at(start).access;
  access = kind == Kind::kPinned ? ~uint64_t{0} : Bit(owner);
  for (const auto& [id, peer] : peers_) {
    if (id == context.id) access |= Bit(peer);
  }
  plain_.emplace(start, Plain{{start, taken}, context, kind});
  return Code::kOk;
}

std::optional<Memory::Plain> Memory::FindPlain(Address start, Kind kind) const {
  const auto found = plain_.find(start);
  if (found == plain_.end() || found->second.kind != kind) return std::nullopt;
  return found->second;
}

void Memory::FreePlain(Address start) {
  RemoveMappings(plain_.at(start).range);
  plain_.erase(start);
  addresses_.Release(start);
}

void Memory::FreeAllPlain(const Context& context) {
  for (auto it = plain_.begin(); it != plain_.end();) {
    const Plain plain = (it++)->second;
    if (plain.context == context) FreePlain(plain.range.start);
  }
}

bool Memory::IsPinned(Address address) const {
  const auto after = plain_.upper_bound(address);
  if (after == plain_.begin()) return false;
  const Plain& plain = std::prev(after)->second;
  return plain.kind == Kind::kPinned && plain.range.Contains(address);
}

Code Memory::CanAccessPeer(DeviceId device, DeviceId owner) const {
  if (!Has(device) || !Has(owner)) return Code::kInvalidDevice;
  return device == owner || config_.peers ? Code::kOk : kNoPeerAccess;
}

Code Memory::EnablePeerAccess(const Context& user, const Context& owner) {
  TARN_PASS_ON(CanAccessPeer(user.device, owner.device));
  peers_.emplace(owner.id, user.device);
  for (const auto& [start, plain] : plain_) {
    if (plain.context == owner) mappings_.at(start).access |= Bit(user.device);
  }
  return Code::kOk;
}

Code Memory::Export(Address start, IpcHandle& handle) const {
  if (!FindPlain(start, Kind::kDevice)) return Code::kInvalidValue;
  handle = {};
  std::memcpy(handle.data(), &mappings_.at(start).page, sizeof(PageHandle));
  return Code::kOk;
}

Code Memory::Import(const Context& context, const IpcHandle& handle, Address& start) {
  PageHandle page{};
  std::memcpy(&page, handle.data(), sizeof(page));
  const auto found = pages_.find(page);
  if (found == pages_.end() || !found->second.plain) return Code::kInvalidValue;
  TARN_PASS_ON(CanAccessPeer(context.device, found->second.device));
  for (auto& [address, plain] : plain_) {
    if (plain.imports == 0 || plain.context != context || mappings_.at(address).page != page) {
      continue;
    }
    ++plain.imports;
    start = address;
    return Code::kOk;
  }

  const Bytes size = found->second.size;
  const std::optional<Address> taken = addresses_.Take(RoundUp(size, config_.granularity));
  if (!taken) return Code::kOutOfMemory;
  start = *taken;
  AddMapping(start, page);
  mappings_.at(start).access = Bit(context.device) | Bit(found->second.device);
  plain_.emplace(start, Plain{{start, size}, context, Kind::kImported, 1});
  return Code::kOk;
}

std::optional<Footprint> Memory::Translate(Range range, std::optional<DeviceId> device) const {
  std::optional<Footprint> footprint = Extents(range, device);
  if (footprint) std::ranges::sort(*footprint, {}, &Extent::start);
  return footprint;
}

std::optional<std::vector<Extent>> Memory::Extents(Range range,
                                                   std::optional<DeviceId> device) const {
  auto it = mappings_.upper_bound(range.start);
  if (!IsSane(range) || it == mappings_.begin()) return std::nullopt;
  --it;

  std::vector<Extent> footprint;
  for (Address next = range.start; next < range.end(); ++it) {
    if (it == mappings_.end()) return std::nullopt;
    const auto& [start, mapping] = *it;
    if (!Range{start, mapping.size}.Contains(next)) return std::nullopt;
    if ((mapping.access & Bit(device.value_or(mapping.device))) == 0) return std::nullopt;

    const Address end = std::min(start + mapping.size, range.end());
    const Extent extent{mapping.physical + (next - start).count(),
                        mapping.physical + (end - start).count()};
    if (!footprint.empty() && footprint.back().end == extent.start) {
      footprint.back().end = extent.end;
    } else {
      footprint.push_back(extent);
    }
    next = end;
  }
  return footprint;
}

Bytes Memory::addresses_taken() const {
  Bytes total;
  for (const auto& [start, size] : addresses_.spans()) total += size;
  return total;
}

bool Memory::InOneReservation(Range range) const {
  const auto after = addresses_.spans().upper_bound(range.start);
  if (!IsSane(range) || after == addresses_.spans().begin()) return false;
  const auto& [start, size] = *std::prev(after);
  return range.end() <= start + size && !plain_.contains(start);
}

bool Memory::IsWholeMappings(Range range) const {
  if (!InOneReservation(range)) return false;
  Address next = range.start;
  for (auto it = mappings_.find(next);
       next < range.end() && it != mappings_.end() && it->first == next; ++it) {
    next = next + it->second.size;
  }
  return next == range.end();
}

PageHandle Memory::AddPage(DeviceId device, Bytes size) {
  const PageHandle page{++pages_created_};
  pages_.emplace(page, Page{device, size, next_physical_});
  next_physical_ += size.count();
  Device& state = this->device(device);
  state.used += size;
  state.peak_used = std::max(state.peak_used, state.used);
  return page;
}

void Memory::AddMapping(Address start, PageHandle page) {
  Page& state = pages_.at(page);
  ++state.mappings;
  mappings_.emplace(start, Mapping{page, state.device, state.size, state.physical});
}

void Memory::RemoveMappings(Range range) {
  const auto end = mappings_.lower_bound(range.end());
  for (auto it = mappings_.find(range.start); it != end; it = mappings_.erase(it)) {
    --pages_.at(it->second.page).mappings;
    ReturnIfUnused(it->second.page);
  }
}

void Memory::ReturnIfUnused(PageHandle page) {
  const Page& state = pages_.at(page);
  if (state.handles > 0 || state.mappings > 0) return;
  device(state.device).used -= state.size;
  contents_.Forget({state.physical, state.physical + state.size.count()});
  if (state.plain) --plain_pages_;
  pages_.erase(page);
}

}  // namespace tarn::sim
