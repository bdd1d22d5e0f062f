// Collectives: their transfer, the waiting for late ranks, and what the backward pass hid.
#include <fmt/format.h>

#include "tools/report/document/tables.h"

namespace tarn::report {
namespace {

// Both tables end with these.
std::vector<Column> WithSumColumns(std::vector<Column> columns) {
  columns.insert(columns.end(), {kCalls,
                                 Time("transfer_ns", "Transfer"),
                                 Time("transfer_per_step_ns", "Per step"),
                                 Size("bytes", ""),
                                 {"bytes_per_second", "Bandwidth", Unit::kBytesPerSecond},
                                 Time("hidden_ns", ""),
                                 {"hidden_share", "Hidden", Unit::kFraction},
                                 Time("waiting_ns", "Waiting"),
                                 Time("waiting_per_step_ns", "Per step"),
                                 {"late_rank", "For rank", Unit::kCount},
                                 Time("holding_up_ns", "Held others up")});
  return columns;
}

Row WithSumCells(Row row, const Analysis& a, const CollectiveSum& sum) {
  const bool matched = sum.matched != 0;
  const bool timed = a.communication.backward_timed;
  const std::optional<int64_t> late = sum.LateRank();
  row.insert(
      row.end(),
      {sum.calls, sum.transfer, Quotient(sum.transfer_in_steps, a.step_time.calls),
       If(sum.bytes != 0, sum.bytes), If(sum.bytes != 0, Quotient(1e9 * sum.bytes, sum.transfer)),
       If(timed, sum.hidden), If(timed, Quotient(sum.hidden, sum.transfer)),
       If(matched, sum.waiting), If(matched, Quotient(sum.waiting_in_steps, a.step_time.calls)),
       late ? Cell(*late) : Cell(), If(matched, sum.holding_up)});
  return row;
}

// Names the rank that caused most of the waiting, if that exceeds its own transfer.
std::string Verdict(Job job) {
  double all = 0;
  for (const Analysis& a : job) all += a.communication.total.holding_up;
  for (const Analysis& a : job) {
    const CollectiveSum& sum = a.communication.total;
    if (sum.holding_up > all / 2 && sum.holding_up > sum.transfer) {
      return fmt::format(": the others wait for rank {}", a.profile.rank);
    }
  }
  return "";
}

}  // namespace

std::vector<Table> CommunicationTables(Job job) {
  Table ranks{"communication", "Communication" + Verdict(job),
              WithSumColumns({kRank, Time("packing_ns", "Fill and unpack")})};
  Table collectives{"collectives", "Collectives",
                    WithSumColumns({kRank, {"name", "Name"}, {"kind", "Kind"}})};
  for (const Analysis& a : job) {
    const Communication& sums = a.communication;
    if (sums.total.calls == 0) continue;
    ranks.rows.push_back(
        WithSumCells({a.profile.rank, If(sums.packing != 0, sums.packing)}, a, sums.total));
    for (const auto& [key, sum] : sums.by_name_and_kind) {
      collectives.rows.push_back(WithSumCells({a.profile.rank, key.first, key.second}, a, sum));
    }
  }
  SortLargestFirst(collectives, "transfer_ns");
  SortLargestFirst(collectives, "waiting_ns");
  ranks.if_empty = collectives.if_empty =
      "no collective was timed; timing=communication or timing=ops times those that are annotated";
  return {ranks, collectives};
}

}  // namespace tarn::report
