// What changed between two runs.
#include <map>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

using Measures = std::map<std::string, double>;

struct RunMeasures {
  Measures times;
  Measures ops;
  Measures op_means;
  Measures memory;
};

void AddOps(const Analysis& a, OpGrouping grouping, bool per_step, RunMeasures& run) {
  std::map<std::string, OpSum> sums;
  for (const OpSum& sum : a.ops.sums) {
    const profile::OpRecord& op = a.profile.Op(sum.op);
    if (!IsWork(op.activity)) continue;
    const std::string name =
        grouping == OpGrouping::kKind ? a.profile.Text(op.kind) : a.profile.OpName(sum.op);
    sums[name + (sum.source == Source::kCupti ? " (cupti)" : "") +
         (sum.depth != 0 ? " (nested)" : "")] += sum;
  }
  for (const auto& [name, sum] : sums) {
    run.ops[name] = per_step ? 1.0 * sum.time_in_steps / a.step_time.calls : sum.time.total;
    run.op_means[name] = sum.time.mean();
  }
}

RunMeasures Measure(const Analysis& a, OpGrouping grouping, bool per_step) {
  RunMeasures run;
  AddOps(a, grouping, per_step, run);
  const double divisor = per_step ? a.step_time.calls : 1;
  run.times[per_step ? "step" : "run"] = per_step ? a.step_time.mean() : a.selection.shown.length();
  for (const auto& [stream, time] : a.streams.streams) {
    run.times["waiting on " + a.profile.StreamName(stream)] += time[State::kWaiting] / divisor;
  }
  for (const auto& [key, sum] : a.calls) {
    const bool frees = key.second == profile::RecordType::kFree;
    run.times[frees ? "freeing" : "allocating"] += sum.time.total / divisor;
  }
  for (const auto& [device, memory] : a.memory.devices) {
    const std::string on = DeviceName(device) + " ";
    run.memory[on + "peak live"] = memory.peak_live;
    run.memory[on + "peak reserved"] = memory.peak_reserved;
    run.memory[on + "live at end"] = memory.live_at_end;
    for (const Holding& held : memory.at_peak) {
      const std::string tag = a.profile.Text(held.tag);
      if (!tag.empty()) run.memory[std::string(on).append("at peak: ").append(tag)] += held.bytes;
    }
  }
  for (const StepMemory& step : a.memory.steps) {
    if (per_step) run.memory["growth per step"] += step.growth() / divisor;
  }
  return run;
}

Table Compare(std::string_view key, const std::string& title, Unit unit, const Measures& before,
              const Measures& after) {
  Table table{key,
              title,
              {{"name", "Of"},
               {"before", "Before", unit},
               {"after", "After", unit},
               {"change", "Change", unit},
               {"ratio", "Ratio", Unit::kRatio}}};
  Measures changes = after;
  for (const auto& [name, value] : before) changes[name] -= value;
  for (const auto& [name, change] : changes) {
    const bool was = before.contains(name);
    const bool is = after.contains(name);
    table.rows.push_back({name, was ? before.at(name) : Cell(), is ? after.at(name) : Cell(),
                          change, was && is ? Quotient(after.at(name), before.at(name)) : Cell()});
  }
  SortLargestFirst(table, "change");
  return table;
}

}  // namespace

Document DiffOf(const Analysis& before, const Analysis& after, OpGrouping grouping) {
  const bool per_step = before.step_time.calls != 0 && after.step_time.calls != 0;
  const std::string basis = per_step ? ", per step" : ", over the whole run";
  const RunMeasures a = Measure(before, grouping, per_step);
  const RunMeasures b = Measure(after, grouping, per_step);
  Document document{
      Warnings({&before, 1}),
      {Compare("times", "Time" + basis, Unit::kNanoseconds, a.times, b.times),
       Compare("ops", "Ops" + basis, Unit::kNanoseconds, a.ops, b.ops),
       Compare("op_means", "Ops, per call", Unit::kNanoseconds, a.op_means, b.op_means),
       Compare("memory", "Memory", Unit::kBytes, a.memory, b.memory)}};
  for (const std::string& warning : Warnings({&after, 1})) document.warnings.push_back(warning);
  return document;
}

}  // namespace tarn::report
