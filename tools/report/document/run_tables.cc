// The processes, what their files lack, and their steps.
#include <fmt/format.h>

#include "tools/report/analysis/shared_queues.h"
#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

Table Processes(Job job) {
  Table table{"processes",
              "Processes",
              {kRank,
               {"file", "File"},
               {"host", "Host"},
               {"pid", "PID", Unit::kCount},
               {"gpu", "GPU"},
               Moment("start_ns", ""),
               Time("duration_ns", "Duration"),
               {"events", "Events", Unit::kCount},
               {"dropped_events", "Dropped", Unit::kCount, uint64_t{0}},
               {"command", ""}}};
  for (const Analysis& analysis : job) {
    const Profile& p = analysis.profile;
    table.rows.push_back({p.rank, p.path, IfAny(p.Text(p.process.host)),
                          If(p.process.pid != 0, uint64_t{p.process.pid}),
                          p.devices.empty() ? Cell() : p.Text(p.devices.begin()->second.name),
                          p.start_offset, p.extent.length(), p.blocks.size() + p.recorded_spans,
                          p.dropped_blocks + p.dropped_spans, p.Text(p.process.command)});
  }
  return table;
}

Table StepSummary(Job job) {
  Table table{"step_summary",
              "Steps",
              {kRank,
               {"steps", "Steps", Unit::kCount},
               {"first", "First", Unit::kCount},
               {"last", "Last", Unit::kCount},
               Time("mean_ns", "Mean"),
               Time("min_ns", "Min"),
               Time("max_ns", "Max"),
               Size("growth_per_step_bytes", "Growth per step"),
               {"steps_that_grew", "Steps that grew", Unit::kCount}}};
  for (const Analysis& analysis : job) {
    const Tally& time = analysis.step_time;
    if (time.calls == 0) continue;
    const std::vector<Step>& steps = analysis.selection.steps;
    const Leaks& leaks = analysis.memory.leaks;
    uint64_t grew = 0;
    for (size_t i = 0; i < steps.size(); ++i) {
      grew += steps[i].number != 0 && analysis.memory.steps[i].growth() > 0 ? 1 : 0;
    }
    table.rows.push_back({analysis.profile.rank, time.calls, steps.front().number,
                          steps.back().number, time.mean(), time.min, time.max,
                          If(leaks.enough_steps(), leaks.bytes_per_step()), grew});
  }
  return table;
}

Table Steps(Job job) {
  Table table{"steps",
              "Each step",
              {kRank,
               {"step", "Step", Unit::kCount},
               Moment("start_ns", "Start"),
               Time("time_ns", "Time"),
               Time("ops_ns", "In ops"),
               Time("cupti_ns", "In CUPTI's"),
               Size("peak_live_bytes", "Peak live"),
               Size("live_at_end_bytes", "Live at end"),
               Size("growth_bytes", "Growth")}};
  for (const Analysis& analysis : job) {
    for (size_t i = 0; i < analysis.selection.steps.size(); ++i) {
      const Step& step = analysis.selection.steps[i];
      const StepMemory& memory = analysis.memory.steps[i];
      const auto work = [&](Source source) {
        const auto s = static_cast<size_t>(source);
        return If(analysis.ops.total[s] != 0, analysis.ops.steps[i][s]);
      };
      table.rows.push_back({analysis.profile.rank, step.number,
                            analysis.profile.OnCommonClock(step.time.begin), step.time.length(),
                            work(Source::kEvents), work(Source::kCupti), memory.peak, memory.at_end,
                            memory.growth()});
    }
  }
  return table;
}

}  // namespace

std::vector<Table> RunTables(Job job) {
  return {Processes(job), IfEmpty(StepSummary(job), kNoSteps), IfEmpty(Steps(job), kNoSteps)};
}

std::vector<std::string> Warnings(Job job) {
  std::vector<std::string> warnings;
  for (const Analysis& analysis : job) {
    const Profile& p = analysis.profile;
    const auto warn = [&](const std::string& text) { warnings.push_back(p.path + ": " + text); };
    if (p.damaged_at) {
      warn(fmt::format("the record at byte {} is damaged; the report ends there", *p.damaged_at));
    } else if (!p.ended) {
      warn(
          "the file is cut short, as its process was killed or still runs; the report ends at "
          "the last whole record");
    }
    if (p.dropped_blocks != 0 || p.dropped_spans != 0) {
      warn(
          fmt::format("the recorder dropped {} allocations and frees, and {} spans; the figures "
                      "lack them",
                      p.dropped_blocks, p.dropped_spans));
    }
    if (const CollectiveSum& sum = analysis.communication.total; sum.matched != sum.calls) {
      warn(
          fmt::format("{} of {} collectives are in no other rank's file, so their transfer "
                      "includes any waiting",
                      sum.calls - sum.matched, sum.calls));
    }
    if (const size_t streams = StreamsSharingQueues(p, analysis.selection); streams != 0) {
      warn(
          fmt::format("ops were queued on {} streams at once, which can share the GPU's hardware "
                      "queues, so their times may include waits for each other; kernels=on "
                      "gives each kernel's own time",
                      streams));
    }
    for (const std::string& problem : p.lookup_problems) warn(problem);
    if (analysis.memory.unmatched_events != 0) {
      warn(fmt::format("{} allocations and frees lack their other half, so live bytes may be off",
                       analysis.memory.unmatched_events));
    }
  }
  return warnings;
}

}  // namespace tarn::report
