#include "allocator/pool/allocator.h"

#include <fmt/format.h>

#include <cstdio>
#include <utility>

#include "allocator/base/size_text.h"
#include "allocator/profile/history.h"

namespace tarn {

Allocator::Allocator(Driver& driver, const Options& options)
    : driver_(driver),
      options_(options),
      default_has_fast_path_(HasFastPath(options)),
      profiler_(driver, options.profile),
      state_(driver, profiler_, options),
      tensors_(state_),
      callers_(state_, tensors_),
      trims_(state_),
      frees_(state_, callers_, trims_),
      allocations_(state_, trims_, frees_, profiler_),
      sharing_(state_, callers_),
      pauses_(state_, callers_, trims_, tensors_, default_has_fast_path_) {}

Allocator::~Allocator() {
  callers_.Refresh();
  (void)state_.contexts.Synchronize(DeviceSet().set());
}

Result<Address> Allocator::AllocateOtherwise(Bytes size, StreamHandle stream, Contents contents,
                                             Pool* pool, Word word) {
  if (!profiler_.watching())
    return AllocateSlowly({size, {}, {}, word, contents}, stream, pool, nullptr);
  History* const history = profiler_.history_alone();
  const CallStart start = history != nullptr ? CallStart() : profiler_.StartAllocate();
  const BlockInfo block =
      contents == Contents::kAny ? TryAllocate(size, stream, pool, start.label, word) : BlockInfo();
  if (!block.start) [[unlikely]]
    return AllocateSlowly({size, {}, start.label, word, contents}, stream, pool, &start);
  if (history != nullptr) {
    history->Add(BlockEvent::Kind::kAllocate, block, block.owner, Ticks());
  } else {
    profiler_.OnAllocate(start, BlockInfo(block));
  }
  return block.start;
}

[[gnu::noinline]] Result<Address> Allocator::AllocateSlowly(const Request& request,
                                                            StreamHandle stream, Pool* pool,
                                                            const CallStart* start) {
  TARN_TRY(caller, Resolve(stream));
  return request.size ? allocations_.Allocate(*caller, request, pool, start) : Address();
}

Result<Address> Allocator::Allocate(Bytes size, Pool* pool, Word word) {
  const bool is_watched = profiler_.watching();
  const CallStart start = is_watched ? profiler_.StartAllocate() : CallStart();
  TARN_TRY(context, CurrentContext());
  if (!size) return Address();
  return allocations_.Allocate({.context = *context}, {size, {}, start.label, word}, pool,
                               is_watched ? &start : nullptr);
}

Status Allocator::FreeOtherwise(Address block, StreamHandle stream) {
  if (!profiler_.watching()) return FreeSlowly(block, stream, nullptr);
  History* const history = profiler_.history_alone();
  const CallStart start = history != nullptr ? CallStart{Ticks()} : profiler_.StartFree();
  BlockInfo info;
  if (!TryFree(block, stream, info, [&](Timeline& timeline) { timeline.Fence(stream); }))
      [[unlikely]]
    return FreeSlowly(block, stream, &start);
  if (history != nullptr) {
    history->Add(BlockEvent::Kind::kFree, info, info.owner, start.time);
  } else {
    profiler_.OnFree(start, BlockInfo(info), info.owner);
  }
  return {};
}

[[gnu::noinline]] Status Allocator::FreeSlowly(Address block, StreamHandle stream,
                                               const CallStart* start) {
  if (!block) return {};
  TARN_TRY(caller, Resolve(stream));
  TARN_TRY(freed, frees_.OnStream(*caller, block));
  const std::optional<BlockInfo>& info = *freed;
  if (!info) return ForeignResult(driver_.FreePlainAsync(block, stream), block);
  if (start != nullptr) profiler_.OnFree(*start, *info, caller->id);
  return {};
}

Status Allocator::FreeNow(Address block, Code (Driver::*free_foreign)(Address),
                          Frees::Users users) {
  std::optional<CallStart> start;
  if (profiler_.watching()) start = profiler_.StartFree();
  // Freeing null still makes a context, because programs call cudaFree(0) for that.
  TARN_TRY(context, CurrentContext());
  if (!block) return {};
  TARN_TRY(freed, frees_.AfterDevice(*context, block, users));
  const std::optional<BlockInfo>& info = *freed;
  if (!info) return ForeignResult((driver_.*free_foreign)(block), block);
  if (start) profiler_.OnFree(*start, *info, kNoStream);
  return {};
}

Status Allocator::FreeWithRule(Address block, Reuse reuse) {
  if (!block) return {};
  std::optional<CallStart> start;
  if (profiler_.watching()) start = profiler_.StartFree();
  std::optional<BlockInfo> info;
  state_.shards.FindLive(block, [&](Shard& shard, Cache& cache, Cache::LiveEntry& entry) {
    if (!IsPlain(shard, cache, entry)) return;
    const Timeline& timeline = shard.timeline();
    info = cache.InfoOf(entry);
    info->owner = timeline.stream();
    if (reuse == Reuse::kAfterNextAllocation) return cache.Drop(&entry, timeline);
    cache.Free(&entry, timeline);
    cache.KeepThrough(timeline.open());  // Afterwards, so that it is no earlier than the stamp.
  });
  if (!info) {
    TARN_TRY(freed, frees_.ToOwner(block, reuse));
    info = *freed;
  }
  if (!info) {
    return {Code::kInvalidValue, fmt::format("{:#x} was not allocated by Tarn", block.value())};
  }
  if (start) profiler_.OnFree(*start, *info, info->owner);
  return {};
}

Result<Address> Allocator::AllocateTensor(Bytes size, StreamHandle stream, Pool& pool,
                                          const Note& note) {
  const Tensors::Shape shape = tensors_.ShapeOf(size, pool.device());
  const Word word = shape.word.Pack();
  TARN_TRY(start, pool.device() == kHost
                      ? Allocate(shape.size, &pool, word)
                      : AllocateAsync(shape.size, stream, Contents::kAny, &pool, word));
  if (*start) tensors_.NoteAllocated(*start, note);
  return start;
}

// The history hears first, since after the free another thread may be given the address.
bool Allocator::DropTensor(const Tensor& tensor, Note note) {
  Tensor event = tensor;
  event.note = std::move(note);
  tensors_.Record(TensorEvent::kFreed, std::move(event));
  return FreeWithRule(tensor.start, Reuse::kAfterNextAllocation).ok();
}

std::optional<LiveBlock> Allocator::BlockAt(Address start) {
  LiveBlock block;
  state_.shards.FindLive(state_.guards.SpanStart(start),
                         [&](Shard& shard, Cache& cache, Cache::LiveEntry& entry) {
                           block = DescribeLive(shard, cache, entry);
                         });
  return block.word != Word() && block.bytes.start == start ? std::optional(block) : std::nullopt;
}

std::optional<LiveBlock> Allocator::BlockAround(Address address) {
  const std::optional<LiveBlock> block = tarn::BlockAround(state_, address);
  return block && block->word != Word() && block->bytes.Contains(address) ? block : std::nullopt;
}

bool Allocator::SwapWord(Address start, Word from, Word to) {
  bool swapped = false;
  if (HasMark(from, TensorWord::kMark) || HasMark(to, TensorWord::kMark)) return false;
  state_.shards.FindLive(state_.guards.SpanStart(start),
                         [&](Shard&, Cache&, Cache::LiveEntry& entry) {
                           swapped = entry.word() == from && from != Word() && to != Word();
                           if (swapped) entry.block->word = to;
                         });
  return swapped;
}

std::vector<LiveBlock> Allocator::BlocksWithWords(const Pool* pool) {
  return tarn::BlocksWithWords(state_, pool);
}

Status Allocator::Disown(Address block) {
  std::optional<CallStart> start;
  if (profiler_.watching()) start = profiler_.StartFree();
  callers_.Refresh();
  TARN_TRY(info, frees_.Disown(block));
  if (start) profiler_.OnFree(*start, *info, kNoStream);
  return {};
}

Status Allocator::ReleaseCache(Pool& pool) {
  callers_.Refresh();
  return trims_.ReleaseFenced(pool);
}

Status Allocator::ForeignResult(Code code, Address block) {
  if (code != Code::kInvalidValue) return driver_.Check(code, "freeing the driver's pointer");
  return {code, fmt::format("{:#x} was allocated by neither Tarn nor CUDA", block.value())};
}

Status Allocator::RecordStream(Address address, StreamHandle stream) {
  if (!address) return {};
  TARN_TRY(caller, Resolve(stream));
  return frees_.DeclareUse(*caller, address);
}

Status Allocator::TrimTo(Bytes keep, Pool* pool) {
  callers_.Refresh();
  Status first_failure;
  for (const auto& each : state_.pools.Snapshot()) {
    if (pool != nullptr && each->traits().shown() != pool) continue;
    if (keep && each->is_overflow()) continue;
    Status status = trims_.Trim(*each, keep);
    if (first_failure.ok()) first_failure = std::move(status);
  }
  return first_failure;
}

Result<Pool*> Allocator::DefaultPool(DeviceId device) {
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(device));
  return state_.pools.Default(device);
}

Result<Pool*> Allocator::HostPool() {
  TARN_TRY(context, CurrentContext());
  return state_.pools.Host(context->device);
}

Result<Pool*> Allocator::PoolOrDefault(Pool* pool) {
  callers_.Refresh();
  if (pool != nullptr) return pool;
  TARN_TRY(context, callers_.Current());
  return state_.pools.Default(context->device);
}

Status Allocator::DestroyPool(Pool* pool) {
  callers_.Refresh();
  const std::shared_ptr<Pool> found = state_.pools.Find(pool);
  if (found == nullptr || found->traits().is_default) {
    return {Code::kInvalidValue, "only a pool from tarnPoolCreate can be destroyed, and only once"};
  }
  const PoolStats stats = pool->Stats();
  if (const Bytes live = stats.calls.live + stats.overflow.live) {
    return {Code::kInvalidValue,
            fmt::format("the pool still has {} in live blocks", FormatSize(live))};
  }
  const std::vector<Pool*> parts = pool->WithOverflow();
  DeviceSet users;
  for (Pool* const part : parts) {
    TARN_RETURN_IF_ERROR(trims_.AwaitGraphs(*part));
    users |= part->users();
  }
  const std::optional<Graphs::Permit> permit = state_.graphs.TryPermit(users);
  if (!permit) return {Code::kCaptureUnsupported, "a pool cannot be destroyed during a capture"};
  TARN_RETURN_IF_ERROR(state_.contexts.Synchronize(users));
  // While the permit lasts, since freeing plain memory would break a capture.
  for (Pool* const part : parts) {
    TARN_RETURN_IF_ERROR(part->Release(Bytes(), Blocking::kAllowed).status());
  }
  TARN_RETURN_IF_ERROR(pool->ReleaseHostBuffers());
  for (Pool* const part : parts) state_.guards.Forget(part->traits().id);
  state_.pools.Remove(pool);
  pauses_.Publish();
  return {};
}

Status Allocator::EnableAccess(Pool* pool, DeviceId peer) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  TARN_RETURN_IF_ERROR(CheckDeviceNumber(peer));
  const DeviceId owner = (*chosen)->device();
  if (owner == peer || owner == kHost) return {};
  TARN_RETURN_IF_ERROR(driver_.Check(
      driver_.CanAccessPeer(peer, owner),
      fmt::format("reaching device {} from {}", static_cast<int>(owner), static_cast<int>(peer))));
  if ((*chosen)->traits().is_default) TARN_RETURN_IF_ERROR(sharing_.EnableAccess(owner, peer));
  for (Pool* const part : (*chosen)->WithOverflow()) {
    // Mapped pages need only the device's number, and a context takes hundreds of megabytes.
    TARN_TRY(context, part->options().backing == Backing::kMapped || part->location() == kHost
                          ? Result(Context{.device = peer})
                          : callers_.Primary(peer));
    TARN_RETURN_IF_ERROR(part->EnableAccess(*context));
  }
  return {};
}

Status Allocator::SetLimit(Pool* pool, Bytes limit) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  (*chosen)->SetLimit(limit);
  return trims_.Trim(**chosen, limit);
}

Status Allocator::Pause(Pool* pool, PauseMode mode) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  return pauses_.Pause(**chosen, mode);
}

Status Allocator::Resume(Pool* pool) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  return pauses_.Resume(**chosen);
}

Status Allocator::ReleaseHostBuffers(Pool* pool) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  return pauses_.ReleaseHostBuffers(**chosen);
}

LiveBlock Allocator::Find(Address address) {
  callers_.Refresh();
  const LiveBlock block = FindBlock(state_, address);
  return block.bytes.Contains(address) ? block : LiveBlock{block.pool};
}

Status Allocator::UsePoolInCapture(StreamHandle capturing, Pool* pool) {
  TARN_TRY(caller, Resolve(capturing));
  if (!caller->capture) return {Code::kInvalidValue, "the stream has no capture in progress"};
  if (pool != nullptr && pool->device() != caller->context.device) {
    return {Code::kInvalidValue, "the pool is not on the stream's device"};
  }
  caller->capture->chosen_pool().store(pool);
  return {};
}

Status Allocator::FenceDevice() {
  TARN_TRY(context, CurrentContext());
  return state_.fences.FenceEarly(context->device);
}

Status Allocator::DidCapture() {
  if (state_.graphs.Retract()) return {};
  return {Code::kInvalidValue, "there is no tarnWillCapture to match"};
}

Result<SharedBlock> Allocator::Export(Address address) {
  callers_.Refresh();
  return sharing_.Export(address);
}

Result<Address> Allocator::Import(const SharedBlock& shared) {
  TARN_TRY(context, CurrentContext());
  return sharing_.Import(*context, shared);
}

Status Allocator::CloseImport(Address address) {
  callers_.Refresh();
  return sharing_.Close(address);
}

Status Allocator::FenceStream(StreamHandle stream) {
  StreamState state;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Identify(stream, state), "identifying the stream"));
  if (state.capturing) return {Code::kCaptureUnsupported, "a capturing stream cannot be fenced"};
  const PinnedShard shard = state_.shards.Pin(state.id);
  return shard ? driver_.Check(shard->timeline().Fence(stream).code, "fencing the stream")
               : Status();
}

Status Allocator::DestroyStream(StreamHandle stream) {
  if (stream <= kPerThreadStream) {
    return {Code::kInvalidHandle, "a default stream cannot be destroyed"};
  }
  (void)FenceStream(stream);  // Without it, the stream's blocks come back later.
  return driver_.Check(driver_.DestroyStream(stream), "destroying the stream");
}

Status Allocator::NameStream(StreamHandle stream, std::string_view name) {
  TARN_TRY(described, Describe(stream));
  const std::optional<StreamInCall>& running = *described;
  if (!running)
    return {Code::kCaptureUnsupported, "a stream cannot be named while it is capturing"};
  profiler_.Name(*running, name);
  return {};
}

Result<KnownStream> Allocator::Identify(StreamHandle stream) {
  if (stream <= kPerThreadStream) {
    return Status(Code::kInvalidHandle,
                  "a default stream's handle names another stream in each thread or context");
  }
  StreamState state;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.Identify(stream, state), "identifying the stream"));
  if (state.capturing) return Status(Code::kCaptureUnsupported, "the stream is capturing");
  return KnownStream{stream, static_cast<uint64_t>(state.id)};
}

Result<KnownStream> Allocator::Promise(StreamHandle stream) {
  if (stream == kPerThreadStream) {
    return Status(Code::kInvalidHandle,
                  "the per-thread handle names another stream in each thread");
  }
  TARN_TRY(caller, Resolve(stream));
  if (caller->capturing()) return Status(Code::kCaptureUnsupported, "the stream is capturing");
  return KnownStream{stream, static_cast<uint64_t>(caller->id) | KnownStream::kPromised};
}

Result<std::optional<StreamInCall>> Allocator::Describe(StreamHandle stream) {
  TARN_TRY(caller, Resolve(stream));
  if (caller->capturing()) return std::optional<StreamInCall>();
  return std::optional(StreamInCall{caller->id, stream, caller->context});
}

Result<PoolStats> Allocator::Stats(Pool* pool) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  return (*chosen)->Stats();
}

Status Allocator::ResetPeaks(Pool* pool) {
  TARN_TRY(chosen, PoolOrDefault(pool));
  for (Pool* const part : (*chosen)->WithOverflow()) part->ResetPeaks();
  return {};
}

std::vector<StreamStats> Allocator::StatsByStream() {
  callers_.Refresh();
  return StreamRows(state_, profiler_);
}

Status Allocator::CheckGuards() {
  callers_.Refresh();
  for (const auto& pool : state_.pools.Snapshot()) {
    if (!pool->is_guarded()) continue;
    if (Status waited = trims_.AwaitDevices(*pool).status(); !waited.ok()) {
      // A program that faults often ends with no call whose message it would show.
      if (waited.code() == Code::kIllegalAddress && driver_.has_fault_hint()) {
        (void)std::fputs(fmt::format("tarn: {}\n", waited.message()).c_str(), stderr);
      }
      return waited;
    }
    TARN_RETURN_IF_ERROR(driver_.Check(pool->pending().Drain(), "checking guard bytes"));
  }
  return state_.guards.CheckAll();
}

std::string Allocator::LeakReport() { return ReportLeaks(state_); }

void Allocator::CheckInvariants() {
  for (const auto& pool : state_.pools.Snapshot()) pool->CheckInvariants();
  tensors_.CheckInvariants();
}

Result<Caller> Allocator::Resolve(StreamHandle stream) {
  callers_.Refresh();
  return callers_.OnStream(stream);
}

Result<Context> Allocator::CurrentContext() {
  callers_.Refresh();
  return callers_.Current();
}

}  // namespace tarn
