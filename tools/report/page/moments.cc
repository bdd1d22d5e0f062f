#include "tools/report/page/moments.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "tools/report/analysis/memory_walk.h"

namespace tarn::report {
namespace {

struct Piece {
  std::tuple<int64_t, size_t, size_t> place;  // Its stretches, and the failures before it.
  uint64_t live = 0;
  uint64_t reserved = 0;
  size_t most_live = 0;  // These three are moments.
  size_t most_reserved = 0;
  size_t last = 0;
};

}  // namespace

std::vector<size_t> ChooseMoments(const Analysis& analysis, size_t stretches) {
  const Profile& p = analysis.profile;
  const Interval host = analysis.selection.host;
  const auto first_at = [&](int64_t time) {
    return std::ranges::lower_bound(p.blocks, time, {}, &Stored<Block>::time);
  };
  const size_t events_in_stretch = (first_at(host.end) - first_at(host.begin)) / stretches + 1;
  const int64_t time_in_stretch = analysis.selection.shown.length() / stretches + 1;
  // A program that retries without end would otherwise make a moment for each try.
  size_t failures = p.failures.size() - std::min(p.failures.size(), kMostFailuresMarked);

  std::vector<size_t> moments;
  const auto keep = [&](const Piece& piece) {
    moments.insert(moments.end(), {piece.most_live, piece.most_reserved, piece.last});
  };
  std::map<uint32_t, Piece> pieces;
  MemoryWalk walk(p);
  while (const std::optional<MemoryLevel> level = walk.Next(host.end)) {
    while (failures < p.failures.size() && p.failures[failures].time < level->time) ++failures;
    const size_t now = walk.events();
    const Piece fresh = {{level->time / time_in_stretch, now / events_in_stretch, failures},
                         level->live,
                         level->reserved,
                         now,
                         now,
                         now};
    Piece& piece = pieces.try_emplace(level->device, fresh).first->second;
    if (level->time < host.begin) {
      piece = fresh;
    } else if (piece.place != fresh.place) {
      keep(std::exchange(piece, fresh));
    }
    if (level->live > piece.live)
      std::tie(piece.live, piece.most_live) = std::pair(level->live, now);
    if (level->reserved > piece.reserved) {
      std::tie(piece.reserved, piece.most_reserved) = std::pair(level->reserved, now);
    }
    piece.last = now;
  }
  for (const auto& [device, piece] : pieces) keep(piece);
  std::ranges::sort(moments);
  moments.erase(std::unique(moments.begin(), moments.end()), moments.end());
  return moments;
}

}  // namespace tarn::report
