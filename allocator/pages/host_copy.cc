#include "allocator/pages/host_copy.h"

#include <fmt/format.h>

#include <algorithm>

#include "allocator/base/size_text.h"
#include "allocator/driver/retry_once.h"
#include "allocator/pages/host_share.h"
#include "allocator/policy/tuning.h"

namespace tarn {
namespace {

constexpr Bytes kBufferUnit = MiB(2);

}  // namespace

HostCopy::~HostCopy() {
  pinned_bytes -= pinned_.count();
  for (const Buffer& buffer : buffers_) {
    RetryOnce([&] { return driver_.FreeHostBuffer(buffer.context, buffer.range); });
  }
}

Status HostCopy::Begin(Bytes size, Bytes limit) {
  Forget();
  planned_ = RoundUp(size, kBufferUnit);
  const Bytes lack = Excess(planned_, pinned_);
  if (!lack) return {};
  const Bytes on_host = SafeRoomToPin(driver_);
  if (lack <= std::min(limit, on_host)) return {};
  return {Code::kOutOfMemory,
          fmt::format("out of memory on the host: a copy of {} needs {} more, and {} leaves {}. "
                      "Free host memory, or drop the contents",
                      FormatSize(size), FormatSize(lack),
                      limit < on_host ? "host_limit" : "the host's or the container's memory",
                      FormatSize(std::min(limit, on_host)))};
}

Status HostCopy::Save(Range range, const CopyStream& stream) {
  while (range.size) {
    if (!unfilled_.size) {
      if (buffers_in_use_ == buffers_.size()) TARN_RETURN_IF_ERROR(Pin(stream.context));
      unfilled_ = buffers_[buffers_in_use_++].range;
    }
    const Bytes size = std::min(range.size, unfilled_.size);
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.QueueCopy({range.start, size}, unfilled_.start, stream.handle),
                      "copying to the host"));
    saved_[range.start] = {unfilled_.start, size};
    range = {range.start + size, range.size - size};
    unfilled_ = {unfilled_.start + size, unfilled_.size - size};
  }
  return {};
}

Status HostCopy::Restore(Range range, const CopyStream& stream) {
  for (const auto& [home, on_host] : PiecesOf(range)) {
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.QueueCopy(on_host, home, stream.handle), "copying to the device"));
  }
  return {};
}

bool HostCopy::Read(Range range, void* to) const {
  Bytes read;
  for (const auto& [home, on_host] : PiecesOf(range)) {
    driver_.ReadHostBuffer(on_host, (Address::Of(to) + (home - range.start)).pointer());
    read += on_host.size;
  }
  return read == range.size;
}

void HostCopy::Forget() {
  saved_.clear();
  buffers_in_use_ = 0;
  unfilled_ = {};
}

Status HostCopy::ReleaseUnused(Bytes keep) {
  for (; buffers_.size() > buffers_in_use_ && pinned_ > keep; buffers_.pop_back()) {
    const auto& [range, context] = buffers_.back();
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.FreeHostBuffer(context, range), "freeing a host buffer"));
    pinned_ -= range.size;
    pinned_bytes -= range.size.count();
  }
  return {};
}

std::vector<HostCopy::Piece> HostCopy::PiecesOf(Range range) const {
  std::vector<Piece> pieces;
  auto saved = saved_.upper_bound(range.start);
  if (saved != saved_.begin()) --saved;
  for (; saved != saved_.end() && saved->first < range.end(); ++saved) {
    const auto& [home, on_host] = *saved;
    const Address start = std::max(home, range.start);
    const Address end = std::min(home + on_host.size, range.end());
    if (start < end) pieces.push_back({start, {on_host.start + (start - home), end - start}});
  }
  return pieces;
}

Status HostCopy::Pin(const Context& context) {
  Range range{Address(), std::min(planned_ - pinned_, kTuning.host_buffer)};
  // Another thread may have pinned memory since Begin.
  const Code code = range.size > RoomToPin(driver_)
                        ? Code::kOutOfMemory
                        : driver_.AllocateHostBuffer(context, range.size, range.start);
  TARN_RETURN_IF_ERROR(driver_.Check(code, "pinning host memory"));
  buffers_.push_back({range, context});
  pinned_ += range.size;
  pinned_bytes += range.size.count();
  return {};
}

}  // namespace tarn
