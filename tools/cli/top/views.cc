#include "tools/cli/top/views.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "allocator/base/size_text.h"

namespace tarn::top {
namespace {

using live::GroupRow;
using live::PoolRow;
using report::Cell;
using report::Column;
using report::Row;
using report::Table;
using report::Unit;

constexpr std::string_view kHostName = "host";
constexpr int kCommandWidth = 32;
// The ids from here up stand for no one stream.
constexpr uint64_t kFirstPseudoStream = UINT64_MAX - 1;

std::string GpuOf(const PoolRow& pool) {
  return pool.device == live::kPinned ? std::string(kHostName) : live::UuidText(pool.uuid);
}

Column Size(std::string_view key, std::string_view heading) { return {key, heading, Unit::kBytes}; }
// People do not get it while every row has zero.
Column RareSize(std::string_view key, std::string_view heading) {
  return {key, heading, Unit::kBytes, uint64_t{0}};
}

std::vector<Column> ColumnsOf(View view) {
  std::vector<Column> columns = {{"gpu"},
                                 {"device"},
                                 {"pid", "PID", Unit::kCount},
                                 {"pid_namespace", "Namespace"},
                                 {"rank", "Rank", Unit::kCount}};
  const auto add = [&](std::initializer_list<Column> more) { columns.insert(columns.end(), more); };
  if (view == View::kStream) {
    add({{"stream", "", Unit::kCount},
         {"name", "Stream"},
         Size("live_bytes", "Live"),
         Size("cached_bytes", "Cached"),
         RareSize("overflow_bytes", "Overflow"),
         {"allocations", "Allocations", Unit::kCount}});
  } else if (view == View::kTag) {
    add({{"tag", "Tag"},
         Size("live_bytes", "Live"),
         RareSize("overflow_bytes", "Overflow"),
         {"blocks", "Blocks", Unit::kCount}});
  } else {
    if (view == View::kPool) {
      add({{"pool", "Pool", Unit::kCount}, {"name", "Name", Unit::kText, std::string()}});
    }
    add({Size("live_bytes", "Live"),
         Size("cached_bytes", "Cached"),
         Size("pending_bytes", "Pending"),
         RareSize("paused_bytes", "Paused"),
         RareSize("overflow_bytes", "Overflow"),
         Size("reserved_bytes", "Reserved"),
         Size("peak_reserved_bytes", "Peak"),
         Size("limit_bytes", "Limit"),
         Size("capacity_bytes", ""),
         {"allocations", "", Unit::kCount},
         {"allocations_per_second", "Allocs/s", Unit::kCount},
         {"failures", "Failures", Unit::kCount}});
  }
  add({{"state", "State", Unit::kText, std::string("running")}, {"command", "Command"}});
  return columns;
}

// Each pool has its own limit, so the sum has that of the one that holds most. Its peak is a lower
// bound.
std::map<int64_t, PoolRow> SumByDevice(const std::vector<PoolRow>& largest_first) {
  std::map<int64_t, PoolRow> sums;
  for (const PoolRow& pool : largest_first) {
    const auto [found, is_first] = sums.try_emplace(pool.device, pool);
    if (is_first) continue;
    PoolRow& sum = found->second;
    if (pool.reserved && !sum.reserved) sum.limit = pool.limit;
    for (const auto size : {&PoolRow::live, &PoolRow::cached, &PoolRow::pending, &PoolRow::paused,
                            &PoolRow::overflow, &PoolRow::reserved}) {
      sum.*size += pool.*size;
    }
    for (const auto count :
         {&PoolRow::allocations, &PoolRow::allocations_per_second, &PoolRow::failures}) {
      sum.*count += pool.*count;
    }
    sum.capacity = std::max(sum.capacity, pool.capacity);
    sum.peak_reserved = std::max({sum.peak_reserved, pool.peak_reserved, sum.reserved});
  }
  return sums;
}

Row FiguresOf(const PoolRow& pool) {
  return {
      pool.live.count(),           pool.cached.count(),
      pool.pending.count(),        pool.paused.count(),
      pool.overflow.count(),       pool.reserved.count(),
      pool.peak_reserved.count(),  pool.limit == Bytes::Max() ? Cell() : Cell(pool.limit.count()),
      pool.capacity.count(),       pool.allocations,
      pool.allocations_per_second, pool.failures};
}

struct Line {
  std::string gpu;
  Bytes size;
  Row cells;
};

void AddLines(const Process& process, View view, std::vector<Line>& lines) {
  const live::Counters& counters = process.counters;
  const std::map<int64_t, PoolRow> devices = SumByDevice(counters.pools);
  const auto add = [&](int64_t device, Bytes size, const Row& names, const Row& figures) {
    const auto found = devices.find(device);
    if (found == devices.end()) return;
    const live::Owner& owner = process.file.owner;
    const std::string gpu = GpuOf(found->second);
    Row row = {gpu, device == live::kPinned ? Cell() : Cell(device), owner.process,
               process.file.is_elsewhere ? Cell(fmt::format("{:08x}", owner.space >> 32)) : Cell(),
               counters.process.rank < 0 ? Cell() : Cell(counters.process.rank)};
    row.insert(row.end(), names.begin(), names.end());
    row.insert(row.end(), figures.begin(), figures.end());
    row.emplace_back(std::string(process.file.is_stopped ? "stopped" : "running"));
    row.emplace_back(std::string(counters.process.command.view()));
    lines.push_back({gpu, size, std::move(row)});
  };
  switch (view) {
    case View::kProcess:
      for (const auto& [device, sum] : devices) add(device, sum.reserved, {}, FiguresOf(sum));
      break;
    case View::kPool:
      for (const PoolRow& pool : counters.pools) {
        add(pool.device, pool.reserved, {pool.id, std::string(pool.name.view())}, FiguresOf(pool));
      }
      break;
    case View::kStream:
      for (const GroupRow& row : counters.streams) {
        add(row.device, row.live + row.cached,
            {row.id < kFirstPseudoStream ? Cell(row.id) : Cell(), std::string(row.name.view())},
            {row.live.count(), row.cached.count(), row.overflow.count(), row.count});
      }
      break;
    case View::kTag:
      for (const GroupRow& row : counters.tags) {
        add(row.device, row.live,
            {row.name.view().empty() ? Cell() : Cell(std::string(row.name.view()))},
            {row.live.count(), row.overflow.count(), row.count});
      }
      break;
  }
}

std::string TitleOf(const std::string& gpu, const Survey& survey) {
  Bytes reserved;
  Bytes capacity;
  for (const Process& process : survey.processes) {
    for (const PoolRow& pool : process.counters.pools) {
      if (GpuOf(pool) != gpu) continue;
      reserved += pool.reserved;
      capacity = std::max(capacity, pool.capacity);
    }
  }
  return fmt::format("{}: Tarn holds {} of {}", gpu == kHostName ? "Pinned host memory" : gpu,
                     FormatSize(reserved), FormatSize(capacity));
}

// Without the program's folder, which would often fill the column.
std::string ShortCommand(std::string_view command) {
  command.remove_prefix(command.substr(0, command.find(' ')).rfind('/') + 1);
  return fmt::format("{:.{}}", command, kCommandWidth);
}

}  // namespace

Table Tabulate(const Survey& survey, View view) {
  constexpr std::array kKeys = {"processes", "pools", "streams", "tags"};
  std::vector<Line> lines;
  for (const Process& process : survey.processes) AddLines(process, view, lines);
  std::ranges::stable_sort(lines, [](const Line& first, const Line& second) {
    return std::tie(first.gpu, second.size) < std::tie(second.gpu, first.size);
  });
  Table table{.key = kKeys.at(static_cast<size_t>(view)), .columns = ColumnsOf(view)};
  for (Line& line : lines) table.rows.push_back(std::move(line.cells));
  return table;
}

std::vector<Table> SplitByGpu(const Table& table, const Survey& survey) {
  std::vector<Table> tables;
  for (Row row : table.rows) {
    if (tables.empty() || tables.back().rows.back().front() != row.front()) {
      tables.push_back(
          {table.key, TitleOf(std::get<std::string>(row.front()), survey), table.columns});
    }
    row.back() = ShortCommand(std::get<std::string>(row.back()));
    tables.back().rows.push_back(std::move(row));
  }
  return tables;
}

}  // namespace tarn::top
