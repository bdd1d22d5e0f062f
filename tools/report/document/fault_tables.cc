// Failed requests and leaks.
#include <sstream>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

// The failures, and for people the explanation of the last one.
std::pair<Table, Table> Failures(Job job) {
  Table table{"out_of_memory",
              "Out of memory",
              {kRank,
               kDevice,
               kStream,
               Moment("at_ns", "At"),
               Size("bytes", "Request"),
               {"explanation", ""},
               Size("limit_bytes", "Limit"),
               kTag,
               kOperator,
               kModule,
               kSite,
               kStack}};
  std::string last;
  for (const Analysis& a : job) {
    const Profile& p = a.profile;
    for (const profile::OutOfMemoryRecord& failure : p.failures) {
      if (!a.selection.host.Contains(failure.time)) continue;
      last = p.Text(failure.report);
      table.rows.push_back(WithStack(
          {p.rank, DeviceName(failure.device), p.StreamName({failure.device, failure.stream}),
           p.OnCommonClock(failure.time), failure.size, last, If(failure.limit != 0, failure.limit),
           IfAny(p.Text(failure.tag))},
          p, failure.stack));
    }
  }
  Table explanation{"explanation",
                    "The last of those failures, as the program saw it",
                    {{"line", "Explanation"}}};
  std::istringstream lines(last);
  for (std::string line; std::getline(lines, line);) explanation.rows.push_back({line});
  return {table, explanation};
}

Table AtFailure(Job job) {
  Table table = HoldingTable("at_failure", "Live at the last failure");
  for (const Analysis& a : job) {
    const std::optional<Failure>& failure = a.memory.last_failure;
    if (failure) AddHoldings(a.profile, failure->request.device, failure->live, table);
  }
  SortLargestFirst(table, "bytes");
  return table;
}

Table Growth(Job job) {
  Table table{"growth",
              "Grows every step",
              {kRank,
               kDevice,
               Size("bytes_per_step", "Per step"),
               {"first_step", "From step", Unit::kCount},
               kTag,
               kBlocks,
               Size("bytes", "Size"),
               kOperator,
               kModule,
               kSite,
               kStack}};
  table.if_empty = "too few steps were marked to tell; it takes four";
  for (const Analysis& a : job) {
    const Profile& p = a.profile;
    if (a.memory.leaks.enough_steps()) table.if_empty = "nothing keeps growing";
    for (const Leak& leak : a.memory.leaks.found) {
      table.rows.push_back(
          WithStack({p.rank, DeviceName(leak.device), leak.bytes_per_step, leak.first_step,
                     IfAny(p.Text(leak.tag)), leak.blocks, leak.bytes},
                    p, leak.stack));
    }
  }
  SortLargestFirst(table, "bytes_per_step");
  return table;
}

}  // namespace

std::vector<Table> FaultTables(Job job) {
  const auto [failures, explanation] = Failures(job);
  const bool failed =
      std::ranges::any_of(job, [](const Analysis& a) { return a.memory.last_failure.has_value(); });
  const std::string_view none = failed ? "no request failed in the chosen steps" : kNoFailure;
  return {IfEmpty(failures, none),
          IfEmpty(AtFailure(job), failed ? "no block was live then" : kNoFailure),
          IfEmpty(explanation, none), Growth(job)};
}

}  // namespace tarn::report
