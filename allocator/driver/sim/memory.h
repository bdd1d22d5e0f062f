// The simulated devices' memory: capacity, addresses, pages and mappings.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_MEMORY_H_
#define TARN_ALLOCATOR_DRIVER_SIM_MEMORY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "allocator/driver/driver.h"
#include "allocator/driver/sim/footprint.h"
#include "allocator/driver/sim/sim_config.h"
#include "allocator/driver/sim/violations.h"

namespace tarn::sim {

// Methods named as in Driver have its contracts. Not thread-safe.
//
// A device's `used` = its pages that are unreleased or mapped + its plain allocations.
class Memory {
 public:
  struct Device {
    Bytes used;
    Bytes peak_used;
    Bytes held_by_others;
  };

  struct Plain {
    Range range;
    Context context;
  };

  Memory(const SimConfig& config, Violations& violations);

  bool Has(DeviceId device) const { return static_cast<size_t>(device) < devices_.size(); }
  // These require Has(device).
  Device& device(DeviceId device) { return devices_.at(static_cast<size_t>(device)); }
  Bytes Available(DeviceId device);

  Code ReserveAddresses(Bytes size, Address& start);
  Code ReleaseAddresses(Range range);
  Code CreatePage(DeviceId device, Bytes size, PageHandle& page);
  Code ReleasePage(PageHandle page);
  Code Map(Range range, PageHandle page);
  Code GrantAccess(Range range, DeviceId device);
  Code Unmap(Range range);

  Code AllocatePlain(const Context& context, Bytes size, Address& start);
  std::optional<Plain> FindPlain(Address start) const;
  void FreePlain(Address start);  // Requires FindPlain(start).

  // Nothing unless all of `range` is mapped, and accessible from `device` or, without one, from
  // the device that holds each byte.
  std::optional<Footprint> Translate(Range range, std::optional<DeviceId> device) const;

  size_t reservations() const { return spans_.size() - plain_.size(); }
  size_t pages() const { return pages_.size() - plain_.size(); }
  size_t mappings() const { return mappings_.size() - plain_.size(); }
  size_t plain_allocations() const { return plain_.size(); }
  Bytes addresses_taken() const;

 private:
  struct Page {
    DeviceId device;
    Bytes size;
    uint64_t physical;
    uint64_t mappings = 0;
    bool released = false;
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
  std::optional<Address> TakeAddresses(Bytes size);
  bool InOneReservation(Range range) const;
  bool IsWholeMappings(Range range) const;
  PageHandle AddPage(DeviceId device, Bytes size);
  void AddMapping(Address start, PageHandle page);
  void RemoveMappings(Range range);
  void ReturnIfUnused(PageHandle page);

  const SimConfig config_;
  Violations& violations_;
  std::vector<Device> devices_;
  // A plain allocation is a span with one mapping of a released page, and an entry in `plain_`.
  std::map<Address, Bytes> spans_;
  std::unordered_map<PageHandle, Page> pages_;
  std::map<Address, Mapping> mappings_;
  std::map<Address, Plain> plain_;
  uint64_t pages_created_ = 0;
  uint64_t next_physical_ = 0;
};

}  // namespace tarn::sim

#endif  // TARN_ALLOCATOR_DRIVER_SIM_MEMORY_H_
