#include "allocator/pool/calls/tensors.h"

#include <algorithm>
#include <map>
#include <utility>

#include "allocator/pool/calls/inventory.h"

namespace tarn {
namespace {

// Under the lock of `shard`, which has `cache`.
Tensor DescribeTensor(Shard& shard, const Cache& cache, const Cache::LiveEntry& entry) {
  const LiveBlock block = DescribeLive(shard, cache, entry);
  const auto word = TensorWord::Of(block.word);
  return {.start = block.bytes.start,
          .size = block.bytes.size,
          .requested = block.bytes.size - word.padding,
          .stream = block.stream,
          .device = block.device,
          .site = word.site,
          .is_paused = word.is_paused,
          .note = cache.NoteOf(entry)};
}

}  // namespace

void Tensors::NoteAllocated(Address start, const Note& note) {
  if (note == nullptr && !history_.is_on()) return;
  std::optional<Tensor> tensor;
  state_.shards.FindLive(state_.guards.SpanStart(start),
                         [&](Shard& shard, Cache& cache, Cache::LiveEntry& entry) {
                           if (note != nullptr) cache.SetNote(entry, note);
                           tensor = DescribeTensor(shard, cache, entry);
                         });
  if (tensor) Record(TensorEvent::kAllocated, *std::move(tensor));
}

void Tensors::Record(TensorEvent::Kind kind, Tensor tensor) {
  if (kind == TensorEvent::kRetried) CountsOn(tensor.device).CountOne(&TensorStats::retries);
  if (kind == TensorEvent::kFailed) CountsOn(tensor.device).CountOne(&TensorStats::failures);
  if (history_.is_on() && !tensor.is_foreign && tensor.device != kHost) {
    history_.Add(kind, std::move(tensor));
  }
}

std::optional<Tensor> Tensors::Find(Address start) {
  std::optional<Tensor> own;
  bool holds_foreign = false;
  state_.shards.FindLive(state_.guards.SpanStart(start),
                         [&](Shard& shard, Cache& cache, Cache::LiveEntry& entry) {
                           if (Cache::IsTensor(entry)) own = DescribeTensor(shard, cache, entry);
                           holds_foreign = TensorWord::Of(entry.word()).holds_foreign;
                         });
  if (own && own->start != start) own.reset();
  if (own && !holds_foreign) return own;
  const Guard guard(mutex_);
  const auto found = foreign_.find(start.value());
  return found != foreign_.end() ? found->second : own;
}

std::vector<Tensor> Tensors::List() {
  std::vector<Tensor> tensors = ListForeign();
  for (Shard& shard : state_.shards.all()) {
    shard.AnyCache([&](Cache& cache) {
      cache.ForEachLive([&](const Cache::LiveEntry& entry) {
        if (Cache::IsTensor(entry)) tensors.push_back(DescribeTensor(shard, cache, entry));
      });
      return false;
    });
  }
  return tensors;
}

std::vector<Tensor> Tensors::ListForeign() {
  const Guard guard(mutex_);
  std::vector<Tensor> tensors;
  tensors.reserve(foreign_.size());
  for (const auto& [start, tensor] : foreign_) tensors.push_back(tensor);
  return tensors;
}

void Tensors::AddForeign(Tensor tensor) {
  const Shape shape = ShapeOf(tensor.requested, tensor.device);
  tensor.size = shape.size;
  if (tensor.site == SiteId()) tensor.site = shape.word.site;
  tensor.is_foreign = true;
  RemoveForeign(tensor.start);
  // Its allocator may have taken its own memory as a tensor, which is not to be dropped in its
  // place.
  state_.shards.FindLive(state_.guards.SpanStart(tensor.start),
                         [](Shard&, Cache&, Cache::LiveEntry& entry) {
                           auto word = TensorWord::Of(entry.word());
                           word.holds_foreign = true;
                           if (Cache::IsTensor(entry)) entry.block->word = word.Pack();
                         });
  const Guard guard(mutex_);
  if (foreign_.try_emplace(tensor.start.value(), tensor).second) {
    CountsOn(tensor.device).Add(tensor.size, tensor.requested);
  }
}

bool Tensors::RemoveForeign(Address start) {
  const Guard guard(mutex_);
  const auto removed = foreign_.extract(start.value());
  if (!removed) return false;
  const Tensor& tensor = removed.mapped();
  if (!tensor.is_paused) CountsOn(tensor.device).Remove(tensor.size, tensor.requested);
  return true;
}

void Tensors::AddSegment(Address start, Segment segment) {
  const Guard guard(mutex_);
  Segment& known = segments_.try_emplace(start.value(), Segment{segment.device}).first->second;
  CountsOn(known.device).ChangeReserved(std::exchange(known.size, segment.size), segment.size);
}

std::optional<Tensors::Segment> Tensors::RemoveSegment(Address start) {
  const Guard guard(mutex_);
  const auto removed = segments_.extract(start.value());
  if (!removed) return std::nullopt;
  CountsOn(removed.mapped().device).ChangeReserved(removed.mapped().size, {});
  return removed.mapped();
}

void Tensors::ForgetForeign(DeviceId device) {
  for (const Tensor& tensor : ListForeign()) {
    if (tensor.device == device) RemoveForeign(tensor.start);
  }
  const Guard guard(mutex_);
  std::erase_if(segments_, [&](const auto& each) {
    if (each.second.device == device) CountsOn(device).ChangeReserved(each.second.size, {});
    return each.second.device == device;
  });
}

void Tensors::FollowPause(Pool& pool) {
  const bool is_paused = pool.is_shut();
  const std::vector<Pool*> parts = pool.WithOverflow();
  for (Pool* const part : parts) {
    for (Shard& shard : state_.shards.all()) {
      shard.IfCache(part->traits(), [&](Cache& cache) { cache.SetTensorsPaused(is_paused); });
    }
  }
  for (const Tensor& tensor : ListForeign()) {
    const auto has_it = [&](Pool* part) { return part->Contains(tensor.start); };
    if (std::ranges::any_of(parts, has_it)) SetPaused(tensor.start, is_paused);
  }
}

void Tensors::SetPaused(Address foreign, bool is_paused) {
  const Guard guard(mutex_);
  const auto found = foreign_.find(foreign.value());
  if (found == foreign_.end()) return;
  Tensor& tensor = found->second;
  if (std::exchange(tensor.is_paused, is_paused) == is_paused) return;
  TensorCounts& counts = CountsOn(tensor.device);
  is_paused ? counts.Remove(tensor.size, tensor.requested)
            : counts.Add(tensor.size, tensor.requested);
}

void Tensors::CheckInvariants() {
  std::map<DeviceId, TensorSums> listed;
  for (const auto& pool : state_.pools.Snapshot()) listed.try_emplace(pool->device());
  for (const Tensor& tensor : List()) {
    if (tensor.is_paused) continue;
    TensorSums& sums = listed[tensor.device];
    ++sums.blocks.current;
    sums.bytes.current += static_cast<int64_t>(tensor.size.count());
    sums.requested.current += static_cast<int64_t>(tensor.requested.count());
  }
  for (const auto& [device, sums] : listed) {
    const TensorSums counted = CountsOn(device).Read().all;
    TARN_CHECK(counted.blocks.current == sums.blocks.current);
    TARN_CHECK(counted.bytes.current == sums.bytes.current);
    TARN_CHECK(counted.requested.current == sums.requested.current);
  }
}

}  // namespace tarn
