#include "allocator/pool/contexts.h"

namespace tarn {
namespace {

bool IsIn(const Timeline& timeline, DeviceSet devices) {
  return devices[static_cast<size_t>(timeline.context().device)];
}

void Complete(const std::vector<Ticket>& tickets) {
  for (const Ticket& ticket : tickets) ticket.timeline->Complete(ticket.epoch);
}

}  // namespace

Result<bool> ContextFence::Poll(Driver& driver) {
  for (const Ticket& ticket : contexts_) {
    TARN_RETURN_IF_ERROR(driver.Check(ticket.timeline->Poll(), "waiting for the device"));
    if (!ticket.done()) return false;
  }
  Complete(streams_);
  return true;
}

Contexts::~Contexts() {
  for (const Entry& entry : entries_) {
    if (entry.zeroing.load() != StreamHandle()) (void)driver_.DestroyStream(entry.zeroing.load());
  }
}

void Contexts::Add(const Context& context) { EntryOf(context); }

Result<ContextFence> Contexts::Fence(DeviceSet devices) {
  ContextFence fence;
  fence.streams_ = CloseStreams(devices);
  TARN_TRY(tickets, Tickets(devices));
  fence.contexts_ = std::move(*tickets);
  return fence;
}

Result<std::vector<Ticket>> Contexts::Tickets(DeviceSet devices) {
  std::vector<Ticket> tickets;
  for (Entry& entry : entries_) {
    if (!IsIn(entry.timeline, devices)) continue;
    const auto [ticket, code] = entry.timeline.Fence(std::nullopt);
    TARN_RETURN_IF_ERROR(driver_.Check(code, "fencing the device"));
    tickets.push_back(ticket);
  }
  return tickets;
}

Status Contexts::Synchronize(DeviceSet devices) {
  std::vector<Ticket> tickets = CloseStreams(devices);
  for (Entry& entry : entries_) {
    if (!IsIn(entry.timeline, devices)) continue;
    tickets.push_back(entry.timeline.Close());
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.SynchronizeContext(entry.timeline.context()),
                                       "waiting for the device"));
  }
  Complete(tickets);
  return {};
}

Status Contexts::ZeroNow(const Context& context, Range range) {
  Entry& entry = EntryOf(context);
  StreamHandle stream = entry.zeroing.load();
  if (stream == StreamHandle()) {
    const Guard guard(mutex_);
    stream = entry.zeroing.load();
    if (stream == StreamHandle()) {
      TARN_RETURN_IF_ERROR(driver_.Check(driver_.CreateStream(StreamKind::kNonBlocking, 0, stream),
                                         "creating a stream for zeroing"));
      entry.zeroing.store(stream);
    }
  }
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Fill(range, 0, stream), "zeroing a block"));
  return driver_.Check(driver_.SynchronizeStream(stream), "zeroing a block");
}

Contexts::Entry& Contexts::EntryOf(const Context& context) {
  const auto find = [&]() -> Entry* {
    for (Entry& entry : entries_) {
      if (entry.timeline.context() == context) return &entry;
    }
    return nullptr;
  };
  if (Entry* const entry = find()) return *entry;
  const Guard guard(mutex_);
  Entry* const entry = find();
  return entry != nullptr ? *entry : entries_.Append(driver_, context);
}

// A context is added before any shard of it, so whatever this closes, a later walk of the entries
// covers.
std::vector<Ticket> Contexts::CloseStreams(DeviceSet devices) {
  std::vector<Ticket> tickets;
  for (Shard& shard : shards_.all()) {
    if (IsIn(shard.timeline(), devices)) tickets.push_back(shard.timeline().Close());
  }
  return tickets;
}

}  // namespace tarn
