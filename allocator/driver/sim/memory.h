// The simulated devices' memory: capacity, addresses, pages and mappings.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_MEMORY_H_
#define TARN_ALLOCATOR_DRIVER_SIM_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/address_space.h"
#include "allocator/driver/sim/contents.h"
#include "allocator/driver/sim/footprint.h"
#include "allocator/driver/sim/sim_config.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

// Methods named as in Driver have its contracts. Not thread-safe.
//
// A device's `used` = its pages that are unreleased or mapped + its plain allocations. The host
// counts as one more device, whose plain allocations are the pinned ones, and which all can reach.
class Memory {
 public:
  struct Device {
    Bytes used;
    Bytes peak_used;
    Bytes held_by_others;
  };

  enum class Kind : uint8_t { kDevice, kPinned, kImported };

  struct Plain {
    Range range;
    Context context;
    Kind kind = Kind::kDevice;
    uint64_t imports = 0;
  };

  Memory(const SimConfig& config, Violations& violations);

  bool Has(DeviceId device) const { return static_cast<size_t>(device) < devices_.size() - 1; }
  DeviceId host() const { return DeviceId{config_.devices}; }
  // These require Has(device), or the host.
  Device& device(DeviceId device) { return devices_.at(static_cast<size_t>(device)); }
  Bytes Available(DeviceId device);

  Code ReserveAddresses(Bytes size, Address& start);
  Code ReleaseAddresses(Range range);
  Code CreatePage(DeviceId device, Bytes size, PageHandle& page);
  Code CreateHostPage(DeviceId device, Bytes size, PageHandle& page);
  Code ReleasePage(PageHandle page);
  Code Map(Range range, PageHandle page);
  Code GrantAccess(Range range, DeviceId device);
  Code GrantHostAccess(Range range);
  Code Unmap(Range range);
  Code IdentifyMapping(Address address, Range& mapping, uint64_t& id) const;
  // The descriptor is an event counter that holds the page's handle, so it can be imported once.
  Code ExportPage(Address address, Range& mapping, Descriptor& exported) const;
  Code ImportPage(const Descriptor& exported, PageHandle& page);

  Code AllocatePlain(const Context& context, Bytes size, Kind kind, Address& start);
  std::optional<Plain> FindPlain(Address start, Kind kind) const;
  void FreePlain(Address start);  // Requires FindPlain(start).
  void FreeAllPlain(const Context& context);
  bool IsPinned(Address address) const;

  Code CanAccessPeer(DeviceId device, DeviceId owner) const;
  Code EnablePeerAccess(const Context& user, const Context& owner);
  Code Export(Address start, IpcHandle& handle) const;
  Code Import(const Context& context, const IpcHandle& handle, Address& start);
  // Requires an import at `start`. Returns whether it was the last, which leaves it to be freed.
  bool DropImport(Address start) { return --plain_.at(start).imports == 0; }

  // Nothing unless all of `range` is mapped, and accessible from `device` or, without one, from
  // the device that holds each byte.
  std::optional<Footprint> Translate(Range range, std::optional<DeviceId> device) const;
  // The same in the order of the addresses.
  std::optional<std::vector<Extent>> Extents(Range range, std::optional<DeviceId> device) const;
  Contents& contents() { return contents_; }

  size_t reservations() const { return addresses_.spans().size() - plain_.size(); }
  size_t pages() const { return pages_.size() - plain_pages_; }
  size_t mappings() const { return mappings_.size() - plain_.size(); }
  size_t plain_allocations() const { return plain_.size(); }
  Bytes addresses_taken() const;

 private:
  struct Page {
    DeviceId device;
    Bytes size;
    uint64_t physical;
    uint64_t mappings = 0;
    uint64_t handles = 1;  // Unreleased: the creator's, and one for each import.
    bool plain = false;
  };

  struct Mapping {
    PageHandle page;
    // The page's, copied so that translating needs no second look-up.
    DeviceId device;
    Bytes size;
    uint64_t physical;
    uint64_t access = 0;  // A bit for each device.
  };

  bool Aligned(Bytes size) const { return RoundDown(size, config_.granularity) == size; }
  bool InOneReservation(Range range) const;
  bool IsWholeMappings(Range range) const;
  Code CreatePageOn(DeviceId holder, Bytes size, PageHandle& page);
  PageHandle AddPage(DeviceId device, Bytes size);
  void AddMapping(Address start, PageHandle page);
  void RemoveMappings(Range range);
  void ReturnIfUnused(PageHandle page);

  const SimConfig config_;
  Violations& violations_;
  std::vector<Device> devices_;
  // A plain allocation is a span with one mapping of a released page, and an entry in `plain_`.
  AddressSpace addresses_;
  std::unordered_map<PageHandle, Page> pages_;
  std::map<Address, Mapping> mappings_;
  std::map<Address, Plain> plain_;
  std::set<std::pair<uint64_t, DeviceId>> peers_;  // An owning context's id, and who has access.
  Contents contents_;
  size_t plain_pages_ = 0;
  uint64_t pages_created_ = 0;
  uint64_t next_physical_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_MEMORY_H_
