#include "tools/replay/replay.h"

#include <filesystem>

#include "allocator/driver/cuda/cuda_driver.h"
#include "allocator/driver/sim/sim_driver.h"
#include "tools/replay/replayer.h"
#include "tools/trace/event_reader.h"

namespace tarn::replay {
namespace {

// More than any job needs, so that only `overflow` bounds it.
constexpr Bytes kHostCapacity = GiB(8 << 10);

Result<Summary> Run(const std::string& path, const Device& device, Replayer& replayer) {
  trace::EventReader reader(path);
  Summary summary{.device = device};
  for (trace::Event event;;) {
    TARN_TRY(more, reader.Next(event));
    if (!*more) break;
    const Status applied = replayer.Apply(event);
    if (applied.ok()) continue;
    if (applied.code() != Code::kOutOfMemory) return reader.Error(applied.message());
    if (summary.failed_allocations++ == 0) {
      summary.first_failure = reader.Error(applied.message()).message();
    }
  }

  TARN_TRY(pool, replayer.Stats());
  summary.pool = *pool;
  if (summary.failed_allocations == 0) summary.overflow_needed = pool->overflow.peak_reserved;
  summary.rows = reader.counts();
  summary.peak_live = replayer.peak_live();
  summary.live_at_end = replayer.live();
  summary.streams = replayer.StatsByStream();
  for (size_t i = 0; i < summary.streams.size(); ++i) {
    summary.streams[i].name = reader.streams()[i].Name();
  }
  return summary;
}

Result<Summary> ReplayOnSim(const std::string& path, const Device& device, const Options& options) {
  SimDriver sim({.capacity = device.capacity,
                 .host_capacity = kHostCapacity,
                 .progress = device.lag == 0 ? Progress::kAtOnce : Progress::kLagging,
                 .lag = device.lag});
  Replayer::QueueWork queue_work;
  if (device.lag != 0) queue_work = [&sim](StreamHandle stream) { sim.Use({}, stream); };
  Replayer replayer(sim, options, queue_work);
  return Run(path, device, replayer);
}

Result<Summary> ReplayOnGpu(const std::string& path, Options options) {
  CudaDriver driver;
  DeviceInfo info;
  TARN_RETURN_IF_ERROR(driver.Check(driver.GetDeviceInfo(DeviceId{}, info), "no GPU to replay on"));
  options.profile.timing = TimingLevel::kOps;
  options.profile.streams_kept = trace::kMaxStreams;
  Replayer replayer(driver, options);
  return Run(path, {.kind = DeviceKind::kGpu, .capacity = info.capacity}, replayer);
}

}  // namespace

Result<Summary> Replay(const std::string& path, const Device& device, const Options& options) {
  if (device.kind == DeviceKind::kGpu) return ReplayOnGpu(path, options);
  TARN_TRY(summary, ReplayOnSim(path, device, options));
  // A pipe cannot be read twice.
  if (std::error_code error;
      !summary->overflow_needed && path != "-" && std::filesystem::is_regular_file(path, error)) {
    Options unbounded = options;
    unbounded.overflow = kHostCapacity;
    unbounded.profile = {};
    TARN_TRY(again, ReplayOnSim(path, device, unbounded));
    summary->overflow_needed = again->overflow_needed;
  }
  return summary;
}

}  // namespace tarn::replay
