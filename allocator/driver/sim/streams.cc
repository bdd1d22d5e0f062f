#include "allocator/driver/sim/streams.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace tarn::sim {
namespace {

// Handles look like aligned pointers, as the driver's do.
constexpr uintptr_t kFirstStreamHandle = 0x10000;
constexpr uintptr_t kHandleStride = 0x100;

// Unlike std::thread::id, never given to a later thread.
uint64_t ThreadNumber() {
  static std::atomic<uint64_t> last{0};
  thread_local const uint64_t number = ++last;
  return number;
}

// Expires when the calling thread exits.
std::weak_ptr<const void> ThreadLifetime() {
  thread_local const auto token = std::make_shared<const char>();
  return token;
}

}  // namespace

template <typename Visitor>
void Streams::ForEach(const Context& context, Visitor visit) const {
  for (const auto& [handle, stream] : created_) {
    if (stream.context == context) visit(stream);
  }
  for (const auto& [number, thread] : threads_) {
    const auto found = thread.per_thread.find(context.handle);
    if (found != thread.per_thread.end()) visit(found->second);
  }
}

Streams::Streams(int devices, const Timeline& timeline, Violations& violations)
    : timeline_(timeline), violations_(violations) {
  for (int device = 0; device < devices; ++device) CreateContext(DeviceId{device});
}

Context Streams::Primary(DeviceId device) const {
  return legacy_.at(static_cast<size_t>(device)).context;
}

Context Streams::CreateContext(DeviceId device) {
  const uint64_t id = legacy_.size() + 1;
  const Context context{ContextHandle{id * kHandleStride}, id, device};
  legacy_.push_back(NewStream(context, StreamKind::kBlocking));
  return context;
}

Code Streams::Check(const Context& context) {
  if (context.id - 1 < legacy_.size() && Legacy(context).context == context) return Code::kOk;
  violations_.DeadHandle("context", static_cast<uint64_t>(context.handle));
  return Code::kInvalidContext;
}

StreamHandle Streams::Create(StreamKind kind) {
  StreamHandle handle{kFirstStreamHandle + created_.size() * kHandleStride};
  if (!destroyed_handles_.empty()) {
    handle = destroyed_handles_.back();
    destroyed_handles_.pop_back();
  }
  created_.emplace(handle, NewStream(Current(), kind));
  return handle;
}

Code Streams::Destroy(StreamHandle handle) {
  if (handle <= kPerThreadStream) return Code::kInvalidHandle;
  Stream* const stream = Find(handle);
  if (stream == nullptr) return Code::kInvalidHandle;
  std::erase(capturing_, stream);
  created_.erase(handle);
  destroyed_handles_.push_back(handle);
  return Code::kOk;
}

Stream* Streams::Find(StreamHandle handle) {
  if (handle <= kLegacyStream) return &legacy_[Current().id - 1];
  if (handle == kPerThreadStream) {
    Thread& thread = ThisThread();
    const auto [entry, added] = thread.per_thread.try_emplace(thread.current.handle);
    if (added) entry->second = NewStream(thread.current, StreamKind::kBlocking);
    return &entry->second;
  }
  const auto found = created_.find(handle);
  if (found != created_.end()) return &found->second;
  violations_.DeadHandle("stream", static_cast<uint64_t>(handle));
  return nullptr;
}

Frontier Streams::Next(const Stream& stream) const {
  Frontier point = stream.tail;
  AddImplied(stream, point);
  return point;
}

Frontier& Streams::Issue(Stream& stream, Duration now) {
  AddImplied(stream, stream.tail);
  timeline_.DropFinished(stream.tail);
  stream.tail.NotBefore(now);
  return stream.tail;
}

Frontier Streams::Everything(const Context& context) const {
  Frontier point = Legacy(context).tail;
  ForEach(context, [&](const Stream& stream) { point.Merge(stream.tail); });
  for (const auto& [ticket, work] : timeline_.unfinished()) {
    if (work.context != context.handle || point.Covers({work.stream, ticket})) continue;
    point.Merge(work.after);
    point.Add({work.stream, ticket});
  }
  timeline_.DropFinished(point);
  return point;
}

bool Streams::BlockedByCapture(const Stream& stream) const {
  return std::ranges::any_of(capturing_, [&](const Stream* other) {
    return other->kind == StreamKind::kBlocking && &Legacy(other->context) == &stream;
  });
}

Code Streams::BeginCapture(Stream& stream) {
  if (IsLegacy(stream) || stream.capture != Capture::kNone) return Code::kCaptureUnsupported;
  stream.capture = Capture::kActive;
  capturing_.push_back(&stream);
  return Code::kOk;
}

Code Streams::EndCapture(Stream& stream) {
  if (std::erase(capturing_, &stream) == 0) return Code::kInvalidValue;
  const bool valid = std::exchange(stream.capture, Capture::kNone) == Capture::kActive;
  return valid ? Code::kOk : Code::kCaptureInvalidated;
}

bool Streams::InvalidateCaptures(const Context& context) {
  bool any = false;
  for (Stream* stream : capturing_) {
    if (stream->context != context) continue;
    stream->capture = Capture::kInvalidated;
    any = true;
  }
  return any;
}

Streams::Thread& Streams::ThisThread() {
  const uint64_t number = ThreadNumber();
  if (const auto found = threads_.find(number); found != threads_.end()) return found->second;

  // Forgetting exited threads here bounds the table. A capture left open points into its entry.
  if (capturing_.empty()) {
    std::erase_if(threads_, [](const auto& entry) { return entry.second.alive.expired(); });
  }
  return threads_[number] = Thread{.alive = ThreadLifetime(), .current = Primary(DeviceId{0})};
}

Stream Streams::NewStream(const Context& context, StreamKind kind) {
  return {.id = StreamId{++last_id_}, .context = context, .kind = kind};
}

// CUDA does not promise that the legacy stream waits for a destroyed stream, so here it does not.
void Streams::AddImplied(const Stream& stream, Frontier& point) const {
  if (stream.kind == StreamKind::kNonBlocking || timeline_.unfinished().empty()) return;
  if (!IsLegacy(stream)) {
    point.Merge(Legacy(stream.context).tail);
    return;
  }
  ForEach(stream.context, [&](const Stream& other) {
    if (other.kind == StreamKind::kBlocking) point.Merge(other.tail);
  });
}

}  // namespace tarn::sim
