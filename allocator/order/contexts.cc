#include "allocator/order/contexts.h"

namespace tarn {
namespace {

bool IsIn(const Timeline& timeline, DeviceSet devices) {
  return devices[static_cast<size_t>(timeline.context().device)] && !timeline.abandoned();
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
    for (const StreamHandle stream : {entry.service.load(), entry.zeroing.load()}) {
      if (stream != StreamHandle()) (void)driver_.DestroyStream(stream);
    }
  }
}

void Contexts::Add(const Context& context) { EntryOf(context); }

Result<ContextFence> Contexts::Fence(DeviceSet devices) {
  ContextFence fence;
  fence.streams_ = CloseStreams(devices, EmptyShards::kLeftIdle);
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
  std::vector<Ticket> tickets = CloseStreams(devices, EmptyShards::kClosed);
  for (Entry& entry : entries_) {
    if (!IsIn(entry.timeline, devices)) continue;
    tickets.push_back(entry.timeline.Close());
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.SynchronizeContext(entry.timeline.context()),
                                       "waiting for the device"));
  }
  Complete(tickets);
  return {};
}

std::vector<Ticket> Contexts::UnfencedTickets(DeviceSet devices) {
  std::vector<Ticket> tickets;
  for (Entry& entry : entries_) {
    if (IsIn(entry.timeline, devices)) tickets.push_back(entry.timeline.Close());
  }
  return tickets;
}

std::vector<Ticket> Contexts::Outstanding(DeviceSet devices) {
  std::vector<Ticket> tickets;
  const auto add = [&](Timeline& timeline) {
    const Ticket latest{&timeline, timeline.fenced()};
    if (IsIn(timeline, devices) && !latest.done()) tickets.push_back(latest);
  };
  for (Shard& shard : shards_.all()) add(shard.timeline());
  for (Entry& entry : entries_) {
    add(entry.timeline);
    add(entry.zeroed);
  }
  return tickets;
}

Result<Ticket> Contexts::ZeroLater(const Context& context, Range range, DeviceSet after) {
  constexpr std::string_view kDoing = "zeroing a freed block";
  Entry& own = EntryOf(context);
  TARN_TRY(stream, OwnStream(own, own.zeroing));
  TARN_RETURN_IF_ERROR(driver_.Check(QueueWaitOn(*stream, after), kDoing));
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Fill(range, 0, *stream), kDoing));
  const auto [ticket, code] = own.zeroed.Fence(*stream);
  return code == Code::kOk ? ticket : own.timeline.Close();
}

Code Contexts::QueueWaitOn(StreamHandle stream, DeviceSet devices) {
  for (Entry& entry : entries_) {
    if (!IsIn(entry.timeline, devices)) continue;
    Epoch awaited{};
    Code code = entry.timeline.Fence(std::nullopt).code;
    if (code == Code::kOk) code = entry.timeline.QueueWaitOn(stream, awaited);
    if (code != Code::kOk) return code;
  }
  return Code::kOk;
}

Result<StreamHandle> Contexts::ServiceStream(const Context& context) {
  Entry& entry = EntryOf(context);
  return OwnStream(entry, entry.service);
}

Result<StreamHandle> Contexts::OwnStream(Entry& entry, std::atomic<StreamHandle>& slot) {
  const Guard guard(mutex_);
  StreamHandle stream = slot.load();
  if (stream != StreamHandle()) return stream;
  const Code code = entry.timeline.abandoned()
                        ? Code::kContextDestroyed
                        : driver_.CreateStreamIn(entry.timeline.context(), stream);
  TARN_RETURN_IF_ERROR(driver_.Check(code, "creating Tarn's own stream"));
  slot.store(stream);
  return stream;
}

std::vector<Context> Contexts::Ended() {
  std::vector<Context> ended;
  for (const Entry& entry : entries_) {
    const Context& context = entry.timeline.context();
    if (!entry.forgotten.load() && !driver_.IsAlive(context)) ended.push_back(context);
  }
  return ended;
}

void Contexts::Abandon(const Context& context) {
  for (Shard& shard : shards_.all()) {
    if (shard.context() == context) shard.timeline().Abandon();
  }
  Entry& entry = EntryOf(context);
  entry.timeline.Abandon();
  entry.zeroed.Abandon();
  entry.service.store(StreamHandle());
  entry.zeroing.store(StreamHandle());
}

void Contexts::Forget(const Context& context) { EntryOf(context).forgotten.store(true); }

bool Contexts::IsForgotten(const Context& context) {
  const Entry* const entry = Find(context);
  return entry != nullptr && entry->forgotten.load();
}

std::optional<Context> Contexts::AliveOn(DeviceId device) {
  for (const Entry& entry : entries_) {
    if (IsIn(entry.timeline, Only(device))) return entry.timeline.context();
  }
  return std::nullopt;
}

Contexts::Entry* Contexts::Find(const Context& context) {
  for (Entry& entry : entries_) {
    if (entry.timeline.context() == context) return &entry;
  }
  return nullptr;
}

Contexts::Entry& Contexts::EntryOf(const Context& context) {
  if (Entry* const entry = Find(context)) return *entry;
  const Guard guard(mutex_);
  Entry* const entry = Find(context);
  return entry != nullptr ? *entry : entries_.Append(driver_, context);
}

// A context is added before any shard of it, so whatever this closes, a later walk of the entries
// covers.
std::vector<Ticket> Contexts::CloseStreams(DeviceSet devices, EmptyShards empty) {
  std::vector<Ticket> tickets;
  for (Shard& shard : shards_.all()) {
    if (!IsIn(shard.timeline(), devices)) continue;
    // An empty shard has nothing in its open epoch, and has to be idle to go to another stream.
    const bool is_empty = empty == EmptyShards::kLeftIdle &&
                          !shard.AnyCache([](const Cache& cache) { return !cache.empty(); });
    // In this order, a graph that takes the shard meanwhile stamps only later epochs.
    const Ticket ticket = is_empty ? shard.timeline().LastClosed() : shard.timeline().Close();
    if (!shard.timeline().held()) tickets.push_back(ticket);
  }
  return tickets;
}

}  // namespace tarn
