#include "allocator/driver/sim/streams.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace tarn::sim {
namespace {

// Handles look like aligned pointers, as the driver's do.
constexpr uintptr_t kFirstStreamHandle = 0x10000;
constexpr uintptr_t kHandleStride = 0x100;

constexpr Code kCaptureUnmatched{903};
constexpr Code kCaptureUnjoined{904};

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
  for (int device = 0; device < devices; ++device)
    primaries_.push_back(CreateContext(DeviceId{device}));
}

Context Streams::Primary(DeviceId device) const {
  return primaries_.at(static_cast<size_t>(device));
}

Context Streams::CreateContext(DeviceId device) {
  return AddContext(ContextHandle{(contexts_.size() + 1) * kHandleStride}, device);
}

bool Streams::IsAlive(const Context& context) const {
  return context.id - 1 < contexts_.size() && contexts_[context.id - 1].alive &&
         Legacy(context).context == context;
}

Code Streams::Check(const Context& context) {
  if (IsAlive(context)) return Fault(context);
  violations_.DeadHandle("context", static_cast<uint64_t>(context.handle));
  return Code::kInvalidContext;
}

void Streams::EndContext(const Context& context) {
  for (Stream* const stream : std::vector(capturing_)) {
    if (stream->context == context && stream->capture != nullptr) Dissolve(*stream->capture);
  }
  // Their handles are not reissued, so that every later use of one is caught.
  std::erase_if(created_, [&](const auto& entry) { return entry.second.context == context; });
  contexts_.at(context.id - 1).alive = false;

  Context& primary = primaries_.at(static_cast<size_t>(context.device));
  if (primary == context) primary = AddContext(context.handle, context.device);
  for (auto& [number, thread] : threads_) {
    thread.per_thread.erase(context.handle);
    if (thread.current == context) thread.current = primary;
  }
}

StreamHandle Streams::Create(const Context& context, StreamKind kind) {
  StreamHandle handle{};
  if (destroyed_handles_.empty()) {
    handle = StreamHandle{kFirstStreamHandle + handles_issued_++ * kHandleStride};
  } else {
    handle = destroyed_handles_.back();
    destroyed_handles_.pop_back();
  }
  created_.emplace(handle, NewStream(context, kind));
  return handle;
}

Code Streams::Destroy(StreamHandle handle) {
  if (handle <= kPerThreadStream) return Code::kInvalidHandle;
  Stream* const stream = Find(handle);
  if (stream == nullptr) return Code::kInvalidHandle;
  if (stream->capture != nullptr && stream->capture->origin == stream->id)
    Dissolve(*stream->capture);
  std::erase(capturing_, stream);
  created_.erase(handle);
  destroyed_handles_.push_back(handle);
  return Code::kOk;
}

Stream* Streams::Find(StreamHandle handle) {
  if (handle <= kLegacyStream) return &contexts_[Current().id - 1].legacy;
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

Code Streams::BeginCapture(Stream& stream, std::shared_ptr<Recording> capture) {
  if (IsLegacy(stream) || stream.capture != nullptr) return Code::kCaptureUnsupported;
  capture->origin = stream.id;
  stream.capture = std::move(capture);
  capturing_.push_back(&stream);
  return Code::kOk;
}

void Streams::OrderInCapture(const Stream& earlier, Stream& later) {
  if (later.capture == nullptr) {
    later.capture = earlier.capture;
    capturing_.push_back(&later);
  }
  for (const NodeHandle node : earlier.last_nodes) {
    if (std::ranges::count(later.last_nodes, node) == 0) later.last_nodes.push_back(node);
  }
}

Code Streams::EndCapture(Stream& stream) {
  Recording& capture = *stream.capture;
  if (capture.origin != stream.id) {
    capture.invalidated = true;
    return kCaptureUnmatched;
  }
  Code code = Code::kOk;
  if (capture.invalidated) {
    code = Code::kCaptureInvalidated;
  } else if (std::ranges::count(capture.Ancestors(stream.last_nodes), false) > 0) {
    code = kCaptureUnjoined;
  }
  Dissolve(capture);
  return code;
}

bool Streams::InvalidateCaptures(const Context& context) {
  bool any = false;
  for (Stream* stream : capturing_) {
    if (stream->context != context) continue;
    stream->capture->invalidated = true;
    any = true;
  }
  return any;
}

Context Streams::AddContext(ContextHandle handle, DeviceId device) {
  const Context context{handle, contexts_.size() + 1, device};
  contexts_.push_back({NewStream(context, StreamKind::kBlocking)});
  return context;
}

void Streams::Dissolve(Recording& capture) {
  capture.ended = true;
  std::shared_ptr<Recording> last;  // Keeps `capture` alive until the end.
  std::erase_if(capturing_, [&](Stream* stream) {
    if (stream->capture.get() != &capture) return false;
    last = std::exchange(stream->capture, nullptr);
    stream->last_nodes.clear();
    return true;
  });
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
