#include "tools/replay/replayer.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace tarn::replay {

Replayer::Stream::~Stream() {
  if (handle != StreamHandle{}) std::ignore = driver_.DestroyStream(handle);
}

Status Replayer::Stream::Create() {
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.CreateStream(StreamKind::kNonBlocking, 0, handle),
                                     "creating a stream"));
  StreamState state;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Identify(handle, state), "identifying a stream"));
  id = state.id;
  return {};
}

Replayer::Replayer(Driver& driver, const Options& options, QueueWork queue_work)
    : driver_(driver), queue_work_(std::move(queue_work)), allocator_(driver, options) {
  allocator_.SilenceOverflow();
}

Status Replayer::Apply(const trace::Event& event) {
  while (streams_.size() <= event.stream) streams_.emplace_back(driver_);
  Stream& stream = streams_[event.stream];
  if (stream.handle == StreamHandle{}) TARN_RETURN_IF_ERROR(stream.Create());
  if (blocks_.size() <= event.slot) blocks_.resize(event.slot + 1);
  Block& block = blocks_[event.slot];
  return event.action == trace::Action::kAllocate ? Allocate(block, event.size, stream)
                                                  : Free(block, event.size, stream);
}

Status Replayer::Allocate(Block& block, Bytes size, Stream& stream) {
  TARN_TRY(address, allocator_.AllocateAsync(size, stream.handle));
  if (queue_work_) queue_work_(stream.handle);
  block = {*address, &stream};
  live_ += size;
  peak_live_ = std::max(peak_live_, live_);
  StreamCounters& counters = stream.counters;
  ++counters.allocations;
  counters.live += size;
  counters.peak_live = std::max(counters.peak_live, counters.live);
  return {};
}

Status Replayer::Free(Block& block, Bytes size, Stream& stream) {
  if (!block.address) return {};
  if (queue_work_) queue_work_(stream.handle);
  TARN_RETURN_IF_ERROR(allocator_.FreeAsync(block.address, stream.handle));
  live_ -= size;
  block.stream->counters.live -= size;
  ++stream.counters.frees;
  block = {};
  return {};
}

std::vector<StreamStats> Replayer::StatsByStream() {
  std::map<StreamId, StreamStats> known;
  for (const StreamStats& stats : allocator_.StatsByStream()) known[stats.id] = stats;
  std::vector<StreamStats> rows;
  for (const Stream& stream : streams_) {
    StreamStats& row = rows.emplace_back(known[stream.id]);
    const StreamCounters pool = std::exchange(row.counters, stream.counters);
    row.counters.misses = pool.misses;
    row.counters.fences = pool.fences;
  }
  return rows;
}

}  // namespace tarn::replay
