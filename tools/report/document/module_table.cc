// The device time and the memory of each part of a model.
#include <map>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

struct ModuleSum {
  uint64_t time = 0;
  uint64_t time_in_steps = 0;
  uint64_t backward_time = 0;
  uint64_t bytes_at_peak = 0;
};

// The empty name has what no module did.
std::map<std::string, ModuleSum> SumModules(const Analysis& a) {
  const Profile& p = a.profile;
  std::map<std::string, ModuleSum> sums;
  for (const OpSum& ops : a.ops.sums) {
    const profile::OpRecord& op = p.Op(ops.op);
    if (ops.source != Source::kCupti || !IsWork(op.activity)) continue;
    const std::string name = p.Text(op.name);
    const std::string kind = p.Text(op.kind);
    ModuleSum& sum = sums[InEveryLayer(profile::OperatorLabel::OfOp(name, kind).module)];
    sum.time += ops.time.total;
    sum.time_in_steps += ops.time_in_steps;
    if (p.Text(op.phase) == "backward") sum.backward_time += ops.time.total;
  }
  for (const auto& [device, memory] : a.memory.devices) {
    if (device == profile::kHostDevice) continue;
    for (const Holding& held : memory.at_peak) {
      sums[InEveryLayer(OperatorOf(p, held.stack).module)].bytes_at_peak += held.bytes;
    }
  }
  return sums;
}

}  // namespace

Table ModuleTable(Job job) {
  Table table{"modules",
              "Modules, each without those inside it",
              {kRank,
               kModule,
               {"share", "Share", Unit::kFraction},
               Time("total_ns", "Total"),
               Time("per_step_ns", "Per step"),
               {"backward_share", "Backward", Unit::kFraction},
               Size("bytes_at_peak", "Live at the peak")}};
  for (const Analysis& a : job) {
    const std::map<std::string, ModuleSum> sums = SumModules(a);
    if (sums.size() == sums.count("")) continue;
    const uint64_t all = a.ops.total[static_cast<size_t>(Source::kCupti)];
    for (const auto& [module, sum] : sums) {
      table.rows.push_back({a.profile.rank, module.empty() ? "no module" : module,
                            Quotient(sum.time, all), If(all != 0, sum.time),
                            If(all != 0, Quotient(sum.time_in_steps, a.step_time.calls)),
                            Quotient(sum.backward_time, sum.time), sum.bytes_at_peak});
    }
  }
  SortLargestFirst(table, "bytes_at_peak");
  SortLargestFirst(table, "total_ns");
  return IfEmpty(table, "no module was named, as those of PyTorch are when it runs on Tarn");
}

}  // namespace tarn::report
