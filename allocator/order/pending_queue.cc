#include "allocator/order/pending_queue.h"

#include <algorithm>
#include <utility>

namespace tarn {
namespace {

bool IsHeld(const PendingQueue::Entry& entry) {
  return std::ranges::any_of(entry.tickets, [](const Ticket& ticket) {
    return ticket.timeline->held() && !ticket.done();
  });
}

}  // namespace

void PendingQueue::Push(Entry entry) {
  if (DropDoneTickets(entry)) {
    SendHome(entry);
    return;
  }
  const Guard guard(mutex_);
  bytes_.store(bytes() + TotalSize(entry.extents));
  Enqueue(std::move(entry));
}

Code PendingQueue::Drain() {
  if (!bytes()) return Code::kOk;
  const Guard guard(mutex_);
  for (auto line = lines_.begin(); line != lines_.end();) {
    Timeline& timeline = *line->first;
    auto& [entries, line_bytes] = line->second;
    const Code code = entries.empty() ? Code::kOk : timeline.Poll();
    if (code != Code::kOk) return code;
    while (!entries.empty() && entries.begin()->first <= timeline.completed()) {
      Entry entry = std::move(entries.extract(entries.begin()).mapped());
      const Bytes size = TotalSize(entry.extents);
      line_bytes -= size;
      // An error here shows when the entry's next line is polled.
      for (const Ticket& ticket : entry.tickets) {
        if (!ticket.done()) (void)ticket.timeline->Poll();
      }
      if (DropDoneTickets(entry)) {
        SendHome(entry);
        bytes_.store(bytes() - size);
      } else {
        Enqueue(std::move(entry));
      }
    }
    // The last line stays, to be filled again without a call to `new`.
    line = entries.empty() && lines_.size() > 1 ? lines_.erase(line) : std::next(line);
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
      (IsHeld(entry) ? backlog.graphs
       : fenced      ? backlog.fenced
                     : backlog.unfenced) += TotalSize(entry.extents);
    }
  }
  return backlog;
}

std::map<StreamId, Bytes> PendingQueue::BytesByStream() {
  const Guard guard(mutex_);
  std::map<StreamId, Bytes> bytes;
  for (const auto& [timeline, line] : lines_) {
    for (const auto& [epoch, entry] : line.entries) {
      if (!IsHeld(entry)) bytes[timeline->stream()] += TotalSize(entry.extents);
    }
  }
  return bytes;
}

void PendingQueue::ListHeld(std::vector<Extent>& extents) {
  const Guard guard(mutex_);
  for (const auto& [timeline, line] : lines_) {
    for (const auto& [epoch, entry] : line.entries) {
      if (IsHeld(entry)) extents.insert(extents.end(), entry.extents.begin(), entry.extents.end());
    }
  }
}

void PendingQueue::Clear() {
  const Guard guard(mutex_);
  lines_.clear();
  bytes_.store(Bytes());
}

void PendingQueue::SendHome(Entry& entry) {
  if (entry.on_done) entry.on_done(entry.extents);
  entry.home->Adopt(traits_, entry.extents, entry.epoch);
}

// True if none is left.
bool PendingQueue::DropDoneTickets(Entry& entry) {
  std::erase_if(entry.tickets, [](const Ticket& ticket) { return ticket.done(); });
  return entry.tickets.empty();
}

void PendingQueue::Enqueue(Entry entry) {
  const Ticket last = entry.tickets.back();
  Line& line = lines_[last.timeline];
  line.bytes += TotalSize(entry.extents);
  line.entries.emplace_hint(line.entries.end(), last.epoch, std::move(entry));
}

}  // namespace tarn
