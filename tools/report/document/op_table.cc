// The table of ops.
#include <map>
#include <set>
#include <tuple>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

std::vector<OpSum> WorkOf(const Analysis& analysis, OpGrouping grouping) {
  std::vector<OpSum> sums;
  std::map<std::tuple<std::string, Source, uint32_t>, size_t> kinds;
  std::set<size_t> mixed;
  for (const OpSum& sum : analysis.ops.sums) {
    const profile::OpRecord& op = analysis.profile.Op(sum.op);
    if (!IsWork(op.activity)) continue;
    if (grouping == OpGrouping::kKind) {
      const auto [kind, added] =
          kinds.try_emplace({analysis.profile.Text(op.kind), sum.source, sum.depth}, sums.size());
      if (!added) {
        OpSum& first = sums[kind->second];
        first += sum;
        if (sum.source == Source::kCupti && analysis.profile.Op(first.op).activity != op.activity) {
          mixed.insert(kind->second);
        }
        continue;
      }
    }
    sums.push_back(sum);
  }
  // The rate of a fill or a copy is not that of an operator which also runs kernels.
  for (const size_t index : mixed) sums[index].work = {};
  return sums;
}

Row OpRow(const Analysis& analysis, const OpSum& sum, OpGrouping grouping) {
  const Profile& p = analysis.profile;
  const profile::OpRecord& op = p.Op(sum.op);
  const Work& work = sum.work;
  const auto own = [&](const std::string& text) {
    return If(grouping != OpGrouping::kKind, IfAny(text));
  };
  const auto precision = [&](profile::Precision value) {
    return own(std::string(profile::kPrecisionNames[static_cast<size_t>(value)]));
  };
  return {p.rank,
          own(p.OpName(sum.op)),
          p.Text(op.kind),
          own(DeviceName(sum.stream.device)),
          own(p.StreamName(sum.stream)),
          SourceName(sum.source),
          uint64_t{sum.depth},
          Quotient(sum.time.total, analysis.ops.total[static_cast<size_t>(sum.source)]),
          sum.time.calls,
          sum.time.total,
          Quotient(sum.time_in_steps, analysis.step_time.calls),
          sum.time.mean(),
          sum.time.min,
          sum.time.max,
          work.flops.known() ? work.flops.per_second() : Cell(),
          work.bytes.known() ? work.bytes.per_second() : Cell(),
          If(work.rated(), work.compute_bound() ? "compute" : "memory"),
          work.rated() ? work.share_of_peak() : Cell(),
          own(p.Text(op.phase)),
          precision(op.storage),
          precision(op.compute),
          own(p.Text(op.algorithm)),
          own(p.Text(op.shapes)),
          p.OnCommonClock(sum.first_start)};
}

}  // namespace

Table OpTable(Job job, OpGrouping grouping) {
  constexpr std::array kTitles = {"Ops by kind", "Ops by name", "Ops in order"};
  Table table{"ops",
              kTitles[static_cast<size_t>(grouping)],
              {kRank,
               {"name", "Op"},
               {"kind", "Kind"},
               {"device", ""},
               kStream,
               kSource,
               {"depth", "Depth", Unit::kCount, uint64_t{0}},
               {"share", "Share", Unit::kFraction},
               kCalls,
               Time("total_ns", "Total"),
               Time("per_step_ns", "Per step"),
               Time("mean_ns", "Mean"),
               Time("min_ns", "Min"),
               Time("max_ns", "Max"),
               {"flops_per_second", "Compute", Unit::kFlopsPerSecond},
               {"bytes_per_second", "Bandwidth", Unit::kBytesPerSecond},
               {"bound", "Bound"},
               {"share_of_peak", "Of peak", Unit::kFraction},
               {"phase", "Phase"},
               {"storage", "Stored as"},
               {"compute", "Computed in"},
               {"algorithm", "Algorithm"},
               {"shapes", "Shapes"},
               Moment("first_start_ns", "")}};
  for (const Analysis& analysis : job) {
    for (const OpSum& sum : WorkOf(analysis, grouping)) {
      table.rows.push_back(OpRow(analysis, sum, grouping));
    }
  }
  SortLargestFirst(table, grouping == OpGrouping::kOrder ? "first_start_ns" : "total_ns");
  if (grouping == OpGrouping::kOrder) std::ranges::reverse(table.rows);
  return table;
}

}  // namespace tarn::report
