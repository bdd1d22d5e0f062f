// What changed between two runs.
#include <map>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

using Measures = std::map<std::string, double>;

enum class Basis : uint8_t { kWholeRun, kPerStep };

struct RunMeasures {
  Measures times;
  Measures ops;
  Measures op_means;
  Measures memory;
};

void AddOps(const Analysis& a, OpGrouping grouping, Basis basis, RunMeasures& run) {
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
    run.ops[name] =
        basis == Basis::kPerStep ? 1.0 * sum.time_in_steps / a.step_time.calls : sum.time.total;
    run.op_means[name] = sum.time.mean();
  }
}

void AddWaitsAndCalls(const Profile& p, const StreamTimes& times, const HostCalls& calls,
                      double divisor, RunMeasures& run) {
  for (const auto& [stream, time] : times.streams) {
    run.times["waiting on " + p.StreamName(stream)] += time[State::kWaiting] / divisor;
  }
  for (const auto& [key, sum] : calls) {
    const bool frees = key.second == profile::RecordType::kFree;
    run.times[frees ? "freeing" : "allocating"] += sum.time.total / divisor;
  }
}

void AddMemory(const Analysis& a, RunMeasures& run) {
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
}

RunMeasures Measure(const Analysis& a, OpGrouping grouping, Basis basis) {
  RunMeasures run;
  AddOps(a, grouping, basis, run);
  AddMemory(a, run);
  if (basis == Basis::kWholeRun) {
    run.times["run"] = a.selection.shown.length();
    AddWaitsAndCalls(a.profile, a.streams, a.calls, 1, run);
    return run;
  }
  const double steps = a.step_time.calls;
  run.times["step"] = a.step_time.mean();
  const Profile& p = a.profile;
  const Interval host = a.selection.AllSteps();
  AddWaitsAndCalls(p, DivideStreams(p, DeviceTime(p, host)), SumHostCalls(p, host), steps, run);
  if (a.memory.leaks.enough_steps())
    run.memory["growth per step"] = a.memory.leaks.bytes_per_step();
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
  const Basis basis = per_step ? Basis::kPerStep : Basis::kWholeRun;
  const std::string suffix = per_step ? ", per step" : ", over the whole run";
  const RunMeasures a = Measure(before, grouping, basis);
  const RunMeasures b = Measure(after, grouping, basis);
  Document document{
      Warnings({&before, 1}),
      {Compare("times", "Time" + suffix, Unit::kNanoseconds, a.times, b.times),
       Compare("ops", "Ops" + suffix, Unit::kNanoseconds, a.ops, b.ops),
       Compare("op_means", "Ops, per call", Unit::kNanoseconds, a.op_means, b.op_means),
       Compare("memory", "Memory", Unit::kBytes, a.memory, b.memory)}};
  for (const std::string& warning : Warnings({&after, 1})) document.warnings.push_back(warning);
  return document;
}

}  // namespace tarn::report
