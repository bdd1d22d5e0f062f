#include "tools/report/analysis/roofline.h"

namespace tarn::report {

Peaks PeaksFor(const Profile& profile, uint32_t device, const profile::OpRecord& op) {
  using profile::Precision;
  const auto found = profile.devices.find(device);
  if (found == profile.devices.end()) return {};
  const auto rate = [&](Precision p) { return found->second.peak_flops[static_cast<size_t>(p)]; };
  Precision precision = rate(op.storage) > rate(op.compute) ? op.storage : op.compute;
  if (op.storage == Precision::kUnknown && op.compute == Precision::kUnknown) {
    precision = Precision::kFp32;
  }
  return {rate(precision), found->second.peak_bytes, precision};
}

void Work::Add(const profile::SpanRecord& span, Activity activity, uint64_t time,
               const Peaks& peaks) {
  const double taken = time;
  if (span.flops != 0) flops += {static_cast<double>(span.flops), taken};
  if (span.bytes != 0) bytes += {static_cast<double>(span.bytes), taken};

  // Zeroing is known to have no FLOPs. Copies and communication are bound by a link.
  const bool computes = activity == Activity::kCompute && span.flops != 0 && peaks.flops != 0;
  if (span.bytes == 0 || peaks.bytes == 0 || !(computes || activity == Activity::kZero)) return;
  const double compute = computes ? 1e9 * span.flops / peaks.flops : 0;
  const double memory = 1e9 * span.bytes / peaks.bytes;
  if (compute > memory) {
    least_for_compute += compute;
  } else {
    least_for_memory += memory;
  }
  rated_time += taken;
}

void Work::operator+=(const Work& other) {
  flops += other.flops;
  bytes += other.bytes;
  least_for_compute += other.least_for_compute;
  least_for_memory += other.least_for_memory;
  rated_time += other.rated_time;
}

}  // namespace tarn::report
