// The blocks of a device that were in the host's memory, as overflow or on purpose.
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>

#include "tools/report/document/holders.h"
#include "tools/report/document/tables.h"
#include "tools/report/table/cell_text.h"

namespace tarn::report {
namespace {

// How much of some blocks was live, and for how long any was.
struct Stay {
  void Advance(int64_t now) {
    if (live != 0) time += now - counted_to;
    counted_to = now;
  }
  void Add(int64_t now, uint64_t size) {
    Advance(now);
    ++blocks;
    peak = std::max(peak, live += size);
  }
  void Remove(int64_t now, uint64_t size) {
    Advance(now);
    live -= size;
  }

  uint64_t blocks = 0;
  uint64_t live = 0;
  uint64_t peak = 0;
  int64_t time = 0;
  int64_t counted_to = 0;
};

struct Stays {
  using Origin = std::tuple<uint32_t, uint32_t, profile::StringId, profile::FrameId>;
  static Origin OriginOf(const Block& block) {
    return {block.device, block.pool, block.tag, block.stack};
  }

  Stay all;
  std::map<Origin, Stay> by_origin;
};

// Over the whole run.
Stays StaysIn(const Profile& p) {
  Stays stays;
  const auto is_hosts = [](const auto& pool) { return pool.second.device == profile::kHostDevice; };
  if (std::ranges::none_of(p.pools, is_hosts)) return stays;
  std::unordered_map<uint64_t, Block> live;
  for (const Stored<Block>& stored : p.blocks) {
    const Block block = stored.Load();
    if (block.device == profile::kHostDevice ||
        p.DeviceOfPool(block.pool) != profile::kHostDevice) {
      continue;
    }
    if (const auto old = live.extract(block.address)) {
      for (Stay* const stay : {&stays.all, &stays.by_origin[Stays::OriginOf(old.mapped())]}) {
        stay->Remove(stored.time, old.mapped().size);
      }
    }
    if (stored.type() != profile::RecordType::kAllocate) continue;
    live.emplace(block.address, block);
    for (Stay* const stay : {&stays.all, &stays.by_origin[Stays::OriginOf(block)]}) {
      stay->Add(stored.time, block.size);
    }
  }
  stays.all.Advance(p.extent.end);
  for (auto& [origin, stay] : stays.by_origin) stay.Advance(p.extent.end);
  return stays;
}

Answer AnswerFor(Job job, const Profile& p, const Stay& all) {
  return {false, fmt::format("Up to {} of {}'s blocks was in the host's memory, for {} in all.",
                             SizeText(all.peak),
                             job.size() > 1 ? fmt::format("rank {}", p.rank) : "the job",
                             CellText(all.time, Unit::kNanoseconds))};
}

}  // namespace

void AddHostBlocks(Job job, Document& document) {
  Table table{"on_host",
              "In the host's memory",
              {kRank,
               kDevice,
               {"pool", "Pool"},
               kTag,
               kBlocks,
               Size("peak_bytes", "Peak"),
               Time("on_host_ns", "For"),
               kOperator,
               kModule,
               kSite,
               kStack}};
  std::optional<Answer> answer;
  uint64_t highest = 0;
  for (const Analysis& a : job) {
    const Profile& p = a.profile;
    const Stays stays = StaysIn(p);
    for (const auto& [origin, stay] : stays.by_origin) {
      const auto& [device, pool, tag, stack] = origin;
      table.rows.push_back(WithStack({p.rank, DeviceName(device), p.PoolName(pool),
                                      IfAny(p.Text(tag)), stay.blocks, stay.peak, stay.time},
                                     p, stack));
    }
    if (stays.all.peak <= highest) continue;
    highest = stays.all.peak;
    answer = AnswerFor(job, p, stays.all);
  }
  SortLargestFirst(table, "peak_bytes");
  document.tables.push_back(IfEmpty(table, "no block overflowed, or was put on the host"));
  if (answer) document.answers.push_back(*answer);
}

}  // namespace tarn::report
