#include "allocator/driver/sim/oracle.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

namespace tarn::sim {
namespace {

bool OverlapsItself(const Footprint& footprint) {
  const auto overlap = [](Extent first, Extent second) { return first.end > second.start; };
  return std::ranges::adjacent_find(footprint, overlap) != footprint.end();
}

}  // namespace

void Oracle::HandOut(Range range, Footprint footprint, StreamId owner, const Frontier& after,
                     Family family) {
  for (const auto& [ticket, work] : timeline_.unfinished()) {
    if (!Overlap(work.footprint, footprint) || after.Covers({work.stream, ticket})) continue;
    if (family != Family::kNone && work.family == family) continue;
    violations_.Report("unordered reuse: " + Name(range) + " went to " + Name(owner) + " while " +
                       Name(work.stream) + " still uses its bytes through " + Name(work.range));
    break;
  }
  PutBack(range, std::move(footprint));
}

void Oracle::PutBack(Range range, Footprint footprint) {
  std::optional<Range> other = OverlapsItself(footprint) ? range : BlockOn(footprint);
  if (!other) other = BlockAt(range);
  if (other) {
    violations_.Report("shared bytes: the new block " + Name(range) + " and the live block " +
                       Name(*other));
    return;
  }
  for (const Extent& extent : footprint) claims_.emplace(extent.start, Claim{extent.end, range});
  blocks_.emplace(range.start, Block{range.size, std::move(footprint)});
}

void Oracle::TakeBack(Address start) {
  const auto found = blocks_.find(start);
  if (found == blocks_.end()) {
    violations_.Report("unknown block: none starts at " + Name(Range{start, Bytes()}));
    return;
  }
  for (const Extent& extent : found->second.footprint) claims_.erase(extent.start);
  blocks_.erase(found);
}

void Oracle::Unmapping(Range range, const Frontier& after) {
  if (const std::optional<Range> block = BlockAt(range)) {
    violations_.Report("unmapped under a live block: " + Name(range) + " holds " + Name(*block));
  }
  for (const auto& [ticket, work] : timeline_.unfinished()) {
    if (!work.range.Overlaps(range) || after.Covers({work.stream, ticket})) continue;
    violations_.Report("unmapped under work: " + Name(range) + " while " + Name(work.stream) +
                       " still uses " + Name(work.range));
    break;
  }
}

std::optional<Range> Oracle::BlockAt(Range range) const {
  const auto after = blocks_.lower_bound(range.end());
  if (after == blocks_.begin()) return std::nullopt;
  const Range block{std::prev(after)->first, std::prev(after)->second.size};
  if (!block.Overlaps(range)) return std::nullopt;
  return block;
}

std::optional<Range> Oracle::BlockOn(const Footprint& footprint) const {
  for (const Extent& extent : footprint) {
    const auto after = claims_.lower_bound(extent.end);
    if (after == claims_.begin()) continue;
    const Claim& claim = std::prev(after)->second;
    if (claim.end > extent.start) return claim.block;
  }
  return std::nullopt;
}

}  // namespace tarn::sim
