#include "allocator/profile/history.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "allocator/profile/label_parts.h"

namespace tarn {
namespace {

constexpr std::chrono::milliseconds kWritePeriod(100);
// Small enough to stay in the processor's cache.
constexpr size_t kBatch = 256;
constexpr size_t kWriteSize = size_t{256} << 10;

}  // namespace

History::History(Bytes size, Catalog& catalog, Threads& threads)
    : catalog_(catalog), threads_(threads), journal_(size) {
  const profile::ProcessRecord process = DescribeProcess();
  profile::AppendRecord(process_, process);
  catalog_.Define(process);
  opening_ = catalog_.Definitions(0);
}

profile::ProcessRecord History::DescribeProcess() {
  return {.time = HostNow(),
          .unix_time = Duration(std::chrono::system_clock::now().time_since_epoch()).count(),
          .pid = identity_.pid,
          .rank = identity_.rank.value_or(-1),
          .host = catalog_.Intern(identity_.host),
          .command = catalog_.Intern(identity_.command)};
}

Status History::Open(std::string_view pattern) {
  TARN_TRY(file, ProfileFile::Create(pattern, identity_));
  if (!writer_) writer_.emplace(kWritePeriod, [this] { Warn(Flush()); });
  // The file has its own start, which also keeps it from replacing an earlier one of this history.
  std::string process;
  profile::AppendRecord(process, DescribeProcess());
  std::string definitions = catalog_.Definitions(0);
  definitions.replace(opening_.rfind(process_), process_.size(), process);
  TARN_RETURN_IF_ERROR((*file)->Write(definitions));
  TARN_RETURN_IF_ERROR((*file)->Publish(definitions));

  const Guard guard(mutex_);
  journal_.Take();
  for (ThreadProfile& thread : threads_.all()) thread.events_written.store(thread.events->added());
  defined_ = definitions.size();
  file_ = std::move(*file);
  has_file_.store(true);
  return {};
}

profile::StreamRecord History::RecordOf(StreamKey stream, std::string_view name) {
  return {static_cast<uint64_t>(stream.second), static_cast<uint32_t>(stream.first),
          catalog_.Intern(name)};
}

Status History::Save(std::string_view pattern, const std::map<StreamKey, std::string>& names) {
  if (has_file()) {
    return {Code::kNotPermitted, "the history is not kept: it goes to the file of `profile=`"};
  }
  TARN_TRY(file, ProfileFile::Create(pattern, identity_));
  const Guard guard(mutex_);
  std::string ending;
  for (const auto& [stream, name] : names) profile::AppendRecord(ending, RecordOf(stream, name));
  size_t defined = 0;
  TARN_RETURN_IF_ERROR(Write(**file, defined, Reading::kCopy));
  profile::AppendRecord(ending, profile::EndRecord{HostNow()});
  TARN_RETURN_IF_ERROR((*file)->Write(ending));
  return (*file)->Publish(opening_);
}

Status History::Flush() {
  const Guard guard(mutex_);
  if (file_ == nullptr) return {};
  Status status = Write(*file_, defined_, Reading::kTake);
  if (!status.ok()) file_.reset();
  return status;
}

Status History::Close() {
  const Guard guard(mutex_);
  has_file_.store(false);
  const std::unique_ptr<ProfileFile> file = std::move(file_);
  if (file == nullptr) return {};
  TARN_RETURN_IF_ERROR(Write(*file, defined_, Reading::kTake));
  std::string end;
  profile::AppendRecord(end, profile::EndRecord{HostNow()});
  return file->Write(end);
}

// Called at each quarter of the ring, so the unwritten events never pass three quarters.
void History::MakeRoom(ThreadProfile& thread) {
  if (!has_file()) return;
  if (thread.events->added() - thread.events_written.load() > thread.events->capacity() / 2) {
    Warn(Flush());
  } else {
    writer_->Wake();
  }
}

Status History::Write(ProfileFile& file, size_t& defined, Reading reading) {
  // Whatever the buffer refers to was defined before it was put there.
  const auto write_buffer = [&]() TARN_REQUIRES(mutex_) {
    const std::string definitions = catalog_.Definitions(defined);
    defined += definitions.size();
    TARN_RETURN_IF_ERROR(file.Write(definitions));
    Status status = file.Write(buffer_);
    buffer_.clear();
    return status;
  };

  Journal::Contents journal = reading == Reading::kTake ? journal_.Take() : journal_.Copy();
  buffer_.assign(journal.records);
  profile::DroppedRecord dropped{.spans = journal.dropped};
  for (ThreadProfile& thread : threads_.all()) {
    const EventRing& ring = *thread.events;
    const uint64_t wanted = thread.events_written.load();
    const uint64_t end = ring.added();
    if (wanted == end) continue;
    scale_.AddReading();
    uint64_t next = std::clamp(ring.Oldest(), wanted, end);
    dropped.host_events += next - wanted;
    while (next < end) {
      std::array<BlockEvent, kBatch> events;
      const uint64_t count = std::min<uint64_t>(kBatch, end - next);
      const uint64_t lost = ring.Read(next, count, events.data());
      dropped.host_events += lost;
      for (uint64_t i = lost; i < count; ++i) Encode(events[i]);
      next += count;
      if (reading == Reading::kTake) thread.events_written.store(next);
      if (buffer_.size() >= kWriteSize) TARN_RETURN_IF_ERROR(write_buffer());
    }
  }
  if (dropped.host_events + dropped.spans != 0) {
    dropped.time = HostNow();
    profile::AppendRecord(buffer_, dropped);
  }
  return write_buffer();
}

void History::Encode(const BlockEvent& event) {
  const SiteId site = LabelParts::Of(event.label).site;
  if (site != last_site_.first) last_site_ = {site, catalog_.SiteOf(site)};
  profile::AllocateRecord record{.time = scale_.TimeOf(event.ticks),
                                 .address = event.address,
                                 .size = event.size,
                                 .stream = static_cast<uint64_t>(event.stream),
                                 .pool = event.pool,
                                 .thread = event.thread,
                                 .tag = last_site_.second.tag,
                                 .stack = last_site_.second.stack,
                                 .device = event.device};
  if (event.duration != BlockEvent::kNotTimed) {
    const double time = static_cast<double>(event.duration) * scale_.nanoseconds_per_tick();
    record.host_ns = static_cast<uint32_t>(std::min<double>(time, profile::kNotTimed - 1));
  }
  if (event.kind == BlockEvent::Kind::kFree) {
    profile::AppendRecord(buffer_, std::bit_cast<profile::FreeRecord>(record));
  } else {
    profile::AppendRecord(buffer_, record);
  }
}

}  // namespace tarn
