// How near work came to the device's peak rates.
#ifndef TARN_TOOLS_REPORT_ANALYSIS_ROOFLINE_H_
#define TARN_TOOLS_REPORT_ANALYSIS_ROOFLINE_H_

#include <cstdint>

#include "tools/report/read/profile.h"

namespace tarn::report {

// An amount of work, and the nanoseconds of the spans that state one.
struct Rate {
  double amount = 0;
  double time = 0;

  void operator+=(const Rate& other) { *this = {amount + other.amount, time + other.time}; }
  bool known() const { return time > 0; }
  double per_second() const { return 1e9 * amount / time; }
};

// Per second, and zero where unknown.
struct Peaks {
  uint64_t flops = 0;
  uint64_t bytes = 0;
  profile::Precision precision{};  // Whose rate `flops` is.
};

// Half-precision operands run at their own rate even when summed in fp32, so an op is held to the
// faster of its two precisions. One that names neither is held to fp32.
Peaks PeaksFor(const Profile& profile, uint32_t device, const profile::OpRecord& op);

struct Work {
  Rate flops;
  Rate bytes;
  // Over the spans whose FLOPs, bytes and peaks are all known: the least time that the peaks allow,
  // split by which of them sets it, and the time taken.
  double least_for_compute = 0;
  double least_for_memory = 0;
  double rated_time = 0;

  void Add(const profile::SpanRecord& span, Activity activity, uint64_t time, const Peaks& peaks);
  void operator+=(const Work& other);

  // The two below require it.
  bool rated() const { return rated_time > 0; }
  bool compute_bound() const { return least_for_compute > least_for_memory; }
  double share_of_peak() const { return (least_for_compute + least_for_memory) / rated_time; }
};

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_ANALYSIS_ROOFLINE_H_
