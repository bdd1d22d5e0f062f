#include "allocator/pool/pending_queue.h"

#include <algorithm>
#include <utility>

namespace tarn {
namespace {

Bytes SizeOf(const PendingQueue::Entry& entry) {
  Bytes size;
  for (const Extent& extent : entry.extents) size += extent.range.size;
  return size;
}

}  // namespace

void PendingQueue::Push(Entry entry) {
  if (DropDoneTickets(entry)) {
    entry.home->Adopt(tag_, entry.extents, entry.epoch);
    return;
  }
  const Guard guard(mutex_);
  bytes_.store(bytes() + SizeOf(entry));
  Enqueue(std::move(entry));
}

Code PendingQueue::Drain() {
  if (!bytes()) return Code::kOk;
  const Guard guard(mutex_);
  for (auto line = lines_.begin(); line != lines_.end();) {
    Timeline& timeline = *line->first;
    auto& [entries, line_bytes] = line->second;
    if (const Code code = timeline.Poll(); code != Code::kOk) return code;
    while (!entries.empty() && entries.begin()->first <= timeline.completed()) {
      Entry entry = std::move(entries.extract(entries.begin()).mapped());
      line_bytes -= SizeOf(entry);
      // An error here shows when the entry's next line is polled.
      for (const Ticket& ticket : entry.tickets) {
        if (!ticket.done()) (void)ticket.timeline->Poll();
      }
      if (DropDoneTickets(entry)) {
        entry.home->Adopt(tag_, entry.extents, entry.epoch);
        bytes_.store(bytes() - SizeOf(entry));
      } else {
        Enqueue(std::move(entry));
      }
    }
    line = entries.empty() ? lines_.erase(line) : std::next(line);
  }
  return Code::kOk;
}

Bytes PendingQueue::BytesBehind(Timeline& timeline) {
  const Guard guard(mutex_);
  const auto line = lines_.find(&timeline);
  return line != lines_.end() ? line->second.bytes : Bytes();
}

Backlog PendingQueue::Survey() {
  const Guard guard(mutex_);
  Backlog backlog;
  for (const auto& [timeline, line] : lines_) {
    for (const auto& [epoch, entry] : line.entries) {
      const bool fenced = std::ranges::all_of(
          entry.tickets, [](const Ticket& each) { return each.epoch <= each.timeline->fenced(); });
      (fenced ? backlog.fenced : backlog.unfenced) += SizeOf(entry);
    }
  }
  return backlog;
}

// True if none is left.
bool PendingQueue::DropDoneTickets(Entry& entry) {
  std::erase_if(entry.tickets, [](const Ticket& ticket) { return ticket.done(); });
  return entry.tickets.empty();
}

void PendingQueue::Enqueue(Entry entry) {
  const Ticket last = entry.tickets.back();
  Line& line = lines_[last.timeline];
  line.bytes += SizeOf(entry);
  line.entries.emplace_hint(line.entries.end(), last.epoch, std::move(entry));
}

}  // namespace tarn
