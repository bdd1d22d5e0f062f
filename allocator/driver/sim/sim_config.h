// What kind of machine the simulated driver stands for.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_SIM_CONFIG_H_
#define TARN_ALLOCATOR_DRIVER_SIM_SIM_CONFIG_H_

#include <chrono>
#include <cstdint>

#include "allocator/base/units.h"
#include "allocator/driver/driver.h"

namespace tarn {

// When queued work finishes if nobody waits for it. Held work never does.
enum class Progress : uint8_t {
  kAtOnce,
  kLagging,  // Once `lag` later pieces of work have been queued, on any stream.
  kManual,   // At Step, Finish or FinishAll.
};

struct SimConfig {
  Bytes capacity = GiB(80);  // Of each device.
  int devices = 1;
  Bytes held_by_others;  // Of each device's capacity.
  Bytes host_capacity = GiB(256);
  bool peers = true;  // Whether the devices can reach each other's memory.
  Bytes granularity = MiB(2);
  bool can_map = true;
  bool can_share_pages = true;
  bool can_map_host = true;
  Bytes largest_reservation = Bytes::Max();
  // About what a 47-bit process has free. With this default no address is also a host pointer.
  Bytes address_space = GiB(80 << 10);

  Progress progress = Progress::kAtOnce;
  uint64_t lag = 0;

  Duration work_time = std::chrono::microseconds(10);  // Of each piece, as timing events see it.
  // Real time for which a synchronisation waits on a held stream before it reports a deadlock.
  Duration patience = std::chrono::seconds(20);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_SIM_SIM_CONFIG_H_
