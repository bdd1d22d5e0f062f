#include "allocator/pages/views.h"

#include <algorithm>

namespace tarn {
namespace {

// Calls `visit` on the ranges that make up the first `size` bytes of `pieces`, while it is true.
// Returns whether it got through all those bytes.
template <typename Visit>
bool VisitPrefix(const std::vector<Range>& pieces, Bytes size, Visit visit) {
  for (const Range& piece : pieces) {
    if (!size) break;
    const Range part{piece.start, std::min(piece.size, size)};
    if (!visit(part)) return false;
    size -= part.size;
  }
  return !size;
}

std::vector<Range> Prefix(const std::vector<Range>& pieces, Bytes size) {
  std::vector<Range> prefix;
  VisitPrefix(pieces, size, [&](Range part) {
    prefix.push_back(part);
    return true;
  });
  return prefix;
}

std::vector<Page> PagesOf(const PageTable& table, const std::vector<Range>& pieces) {
  std::vector<Page> pages;
  for (const Range& piece : pieces) {
    const std::vector<Page> more = table.Overlapping(piece);
    pages.insert(pages.end(), more.begin(), more.end());
  }
  return pages;
}

// Asks for the fence that would make it so.
bool IsOutOfUse(const View& view) {
  if (!view.last_use) return true;
  Timeline& timeline = *view.last_use->timeline;
  timeline.RequestFence(view.last_use->epoch);
  return timeline.Poll() == Code::kOk && view.last_use->done();
}

}  // namespace

Views::~Views() {
  vacant_.splice(vacant_.end(), occupied_);
  for (View& view : vacant_) (void)Shorten(view, Bytes());
}

std::optional<Views::Match> Views::Occupy(const LargeBlocks& free, Bytes size) {
  CollectVacated();
  for (View& view : vacant_) {
    if (view.lead + size > view.mapped.size ||
        !VisitPrefix(view.pieces, size, [&](Range part) { return free.Covers(part); })) {
      continue;
    }
    occupied_.splice(occupied_.end(), vacant_, view.place);
    view.last_match = ++matches_;
    return Match{&view, Prefix(view.pieces, size)};
  }
  return std::nullopt;
}

bool Views::MakeRoom() {
  DropOldest();
  return vacant_.size() < 2 * kTuning.most_views;
}

Status Views::Add(const Move& move) {
  DropOldest();
  const PageTable& table = store_.table();
  const std::vector<Page> pages = PagesOf(table, move.pieces);
  Bytes reserved;  // By tied pages, so that a limit changes no later address.
  for (const Range& piece : move.pieces) {
    reserved += table.PageAt(piece.end() - Bytes(1)).end() - table.PageAt(piece.start).start;
  }
  TARN_TRY(mapped, store_.MapAgain(pages, reserved));
  View& view = vacant_.emplace_back();
  view.place = std::prev(vacant_.end());
  view.vacated = &vacated_;
  view.addresses = {mapped->start, reserved};
  view.mapped = *mapped;
  view.lead = move.pieces.front().start - pages.front().home.start;
  view.pieces = move.pieces;
  view.number = view.last_match = ++matches_;
  return {};
}

// Blocks use a prefix of a view. So any block or queued work that reaches `page` or beyond it has
// bytes in `page`, and there is none.
Status Views::Forget(const Page& page) {
  CollectVacated();
  for (std::list<View>* const views : {&occupied_, &vacant_}) {
    for (auto view = views->begin(); view != views->end();) {
      Bytes before;
      for (const Range& piece : view->pieces) {
        if (piece.Overlaps(page.home)) {
          before += std::max(piece.start, page.home.start) - piece.start;
          TARN_RETURN_IF_ERROR(Shorten(*view, before));
          break;
        }
        before += piece.size;
      }
      view = view->pieces.empty() ? views->erase(view) : std::next(view);
    }
  }
  return {};
}

void Views::UnmapAll() {
  for (const View* view : All()) store_.UndoMap(view->mapped);
}

Status Views::MapAll() {
  std::vector<Range> done;
  for (const View* view : All()) {
    Result<Range> mapped = store_.MapAt(view->mapped.start, PagesOf(store_.table(), view->pieces));
    if (!mapped.ok()) {
      store_.UndoMap(view->mapped);  // In case the pause could not, so that another try works.
      for (const Range& range : done) store_.UndoMap(range);
      return std::move(mapped).status();
    }
    TARN_CHECK(done.emplace_back(*mapped) == view->mapped);
  }
  return {};
}

bool Views::Maps(Range home) const {
  const auto maps = [&](const View& view) {
    return std::ranges::any_of(view.pieces, [&](Range piece) { return piece.Overlaps(home); });
  };
  return std::ranges::any_of(occupied_, maps) || std::ranges::any_of(vacant_, maps);
}

std::vector<Range> Views::HomesOf(Range range) const {
  const auto view = std::ranges::find_if(
      occupied_, [&](const View& each) { return each.addresses.Contains(range.start); });
  if (view == occupied_.end()) return {range};
  std::vector<Range> homes;
  Bytes before = range.start - view->start();
  for (const Range& piece : Prefix(view->pieces, before + range.size)) {
    if (before < piece.size) homes.push_back({piece.start + before, piece.size - before});
    before = Excess(before, piece.size);
  }
  return homes;
}

Status Views::GrantAccess(DeviceId device) {
  for (const View* view : All()) TARN_RETURN_IF_ERROR(store_.GrantAccess(view->mapped, device));
  return {};
}

bool Views::Contains(Address address) const {
  const auto contains = [&](const View& view) { return view.addresses.Contains(address); };
  return std::ranges::any_of(occupied_, contains) || std::ranges::any_of(vacant_, contains);
}

std::vector<const View*> Views::All() const {
  std::vector<const View*> all;
  for (const std::list<View>* const views : {&occupied_, &vacant_}) {
    for (const View& view : *views) all.push_back(&view);
  }
  return all;
}

void Views::CollectVacated() {
  if (vacated_.load() == nullptr) return;
  std::list<View> collected;
  for (ViewUse* use = vacated_.exchange(nullptr); use != nullptr; use = use->next_vacated) {
    collected.splice(collected.end(), occupied_, static_cast<View*>(use)->place);
  }
  const auto is_older = [](const View& first, const View& second) {
    return first.number < second.number;
  };
  collected.sort(is_older);
  vacant_.merge(collected, is_older);
}

// If there are too many.
void Views::DropOldest() {
  CollectVacated();
  if (vacant_.size() < kTuning.most_views) return;
  std::vector<View*> by_age;
  for (View& view : vacant_) by_age.push_back(&view);
  std::ranges::sort(by_age, {}, &View::last_match);
  by_age.resize(by_age.size() - kTuning.most_views + 1 + kTuning.most_views / 8);
  // One that is in use, or that the driver will not unmap, gets another turn next time.
  for (View* view : by_age) {
    if (IsOutOfUse(*view)) (void)Shorten(*view, Bytes());
  }
  vacant_.remove_if([](const View& view) { return view.pieces.empty(); });
}

// Keeps the first `size` bytes of the pieces, which end with a page.
Status Views::Shorten(View& view, Bytes size) {
  const Bytes kept = size ? view.lead + size : Bytes();
  TARN_RETURN_IF_ERROR(store_.Unmap({view.mapped.start + kept, view.mapped.size - kept}));
  view.mapped.size = kept;
  view.pieces = Prefix(view.pieces, size);
  if (!size) store_.ReleaseAddresses(view.addresses);
  return {};
}

}  // namespace tarn
