// Where the streams' time went, ops aside.
#include <map>
#include <tuple>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

Table Streams(Job job) {
  Table table{"streams",
              "Streams",
              {kRank,
               kDevice,
               kStream,
               {"busy_share", "Busy share", Unit::kFraction},
               Time("busy_ns", "Busy"),
               Time("waiting_ns", "Waiting"),
               Time("idle_ns", "Idle"),
               Time("unobserved_ns", "Unobserved")}};
  for (const Analysis& a : job) {
    for (const auto& [stream, time] : a.streams.streams) {
      table.rows.push_back({a.profile.rank, DeviceName(stream.device), a.profile.StreamName(stream),
                            Quotient(time[State::kBusy], a.selection.device.length()),
                            time[State::kBusy], time[State::kWaiting], time[State::kIdle],
                            time[State::kUnobserved]});
    }
  }
  return table;
}

Table Gaps(Job job) {
  Table table{"gaps",
              "Longest gaps",
              {kRank,
               kDevice,
               kStream,
               Moment("start_ns", "Start"),
               Time("length_ns", "Length"),
               Time("waiting_ns", "Waiting"),
               Time("idle_ns", "Idle"),
               Time("unobserved_ns", "Unobserved"),
               {"previous_op", "Previous op"},
               {"next_op", "Next op"}}};
  for (const Analysis& a : job) {
    const Profile& p = a.profile;
    for (const Gap& gap : a.streams.gaps) {
      table.rows.push_back({p.rank, DeviceName(gap.stream.device), p.StreamName(gap.stream),
                            p.OnCommonClock(gap.time.begin), gap.time.length(),
                            gap.parts[State::kWaiting], gap.parts[State::kIdle],
                            gap.parts[State::kUnobserved], p.OpName(gap.before),
                            p.OpName(gap.after)});
    }
  }
  SortLargestFirst(table, "length_ns");
  return table;
}

// Sums by stream, source and label, which a table shows with the longest total first.
using Groups = std::map<std::tuple<StreamKey, Source, std::string>, OpSum>;

Table GroupTable(Job job, std::string_view key, const std::string& title, const Column& label,
                 Groups (*groups_of)(const Analysis&)) {
  Table table{key,
              title,
              {kRank,
               kDevice,
               kStream,
               label,
               kSource,
               kCalls,
               Time("total_ns", "Total"),
               Time("per_step_ns", "Per step"),
               Time("mean_ns", "Mean"),
               Time("max_ns", "Max"),
               Size("bytes", "Bytes"),
               {"bytes_per_second", "Bandwidth", Unit::kBytesPerSecond}}};
  for (const Analysis& a : job) {
    for (const auto& [group, sum] : groups_of(a)) {
      const auto& [stream, source, name] = group;
      const Rate& bytes = sum.work.bytes;
      table.rows.push_back({a.profile.rank, DeviceName(stream.device), a.profile.StreamName(stream),
                            name, SourceName(source), sum.time.calls, sum.time.total,
                            Quotient(sum.time_in_steps, a.step_time.calls), sum.time.mean(),
                            sum.time.max, If(bytes.amount != 0, bytes.amount),
                            bytes.known() ? bytes.per_second() : Cell()});
    }
  }
  SortLargestFirst(table, "total_ns");
  return table;
}

Groups Copies(const Analysis& a) {
  const std::map<Activity, std::string> names = {{Activity::kZero, "zeroing"},
                                                 {Activity::kCopyToDevice, "host to device"},
                                                 {Activity::kCopyToHost, "device to host"},
                                                 {Activity::kCopyOnDevice, "device to device"}};
  Groups groups;
  for (const OpSum& sum : a.ops.sums) {
    const auto name = names.find(a.profile.Op(sum.op).activity);
    if (name != names.end()) groups[{sum.stream, sum.source, name->second}] += sum;
  }
  return groups;
}

Groups Phases(const Analysis& a) {
  Groups groups;
  for (const OpSum& sum : a.ops.sums) {
    if (a.profile.Op(sum.op).activity != Activity::kPhase) continue;
    groups[{sum.stream, sum.source, a.profile.OpName(sum.op)}] += sum;
  }
  return groups;
}

Groups StreamWaits(const Analysis& a) {
  Groups groups;
  for (const OpSum& sum : a.ops.sums) {
    const profile::OpRecord& op = a.profile.Op(sum.op);
    if (op.activity != Activity::kWait) continue;
    // A wait that has a name besides its kind is named after what it waits for.
    std::string other = a.profile.OpName(sum.op);
    if (sum.other_stream != profile::kNoStreamId) {
      other = a.profile.StreamName({sum.stream.device, sum.other_stream});
    } else if (other == a.profile.Text(op.kind)) {
      other = "an event";
    }
    groups[{sum.stream, sum.source, other}] += sum;
  }
  return groups;
}

Groups HostWaits(const Analysis& a) {
  constexpr std::array kNames = {"stream", "event", "device"};
  Groups groups;
  for (const profile::HostWaitRecord& wait : a.profile.host_waits) {
    if (!a.selection.host.Contains(wait.start)) continue;
    OpSum& sum =
        groups[{{wait.device, wait.stream}, wait.source, kNames[static_cast<size_t>(wait.kind)]}];
    sum.time.Add(wait.end - wait.start);
    if (a.selection.StepAt(wait.start)) sum.time_in_steps += wait.end - wait.start;
  }
  return groups;
}

}  // namespace

std::vector<Table> StreamTables(Job job) {
  constexpr std::string_view kNoWaits = "no wait was seen; kernels=on sees them all";
  return {
      IfEmpty(GroupTable(job, "phases", "Phases", {"phase", "Phase"}, Phases),
              "no phase was timed; tarn::ScopedPhase and tarn.phase() mark one"),
      IfEmpty(Streams(job), kNoSpans),
      IfEmpty(Gaps(job), "no stream had a gap between timed work"),
      IfEmpty(GroupTable(job, "stream_waits", "Streams' waits", {"waits_for", "For"}, StreamWaits),
              kNoWaits),
      IfEmpty(GroupTable(job, "host_waits", "The host's waits", {"waits_for", "For"}, HostWaits),
              kNoWaits),
      IfEmpty(GroupTable(job, "copies", "Copies and zeroing", {"direction", "Direction"}, Copies),
              "no copy was timed; kernels=on sees them all")};
}

}  // namespace tarn::report
