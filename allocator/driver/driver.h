// The one seam between Tarn and the device: memory, streams, events and the clock.
#ifndef TARN_ALLOCATOR_DRIVER_DRIVER_H_
#define TARN_ALLOCATOR_DRIVER_DRIVER_H_

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "allocator/base/descriptor.h"
#include "allocator/base/locks.h"
#include "allocator/base/status.h"
#include "allocator/base/units.h"

namespace tarn {

using Duration = std::chrono::nanoseconds;

// The driver's handles, by value. Zero is no handle, except that stream 0 is the legacy stream.
enum class StreamHandle : uintptr_t {};
enum class EventHandle : uintptr_t {};
enum class ContextHandle : uintptr_t {};
enum class PageHandle : uint64_t {};
enum class GraphHandle : uintptr_t {};
enum class NodeHandle : uintptr_t {};

enum class CaptureId : uint64_t {};  // Never reissued.

using IpcHandle = std::array<char, 64>;

// cudaErrorPeerAccessUnsupported.
inline constexpr Code kNoPeerAccess{217};

inline constexpr StreamHandle kLegacyStream{1};
inline constexpr StreamHandle kPerThreadStream{2};

struct Context {
  ContextHandle handle{};
  uint64_t id = 0;  // Never reissued. A device reset keeps the handle and changes the id.
  DeviceId device{};

  bool operator==(const Context&) const = default;
};

// The same in every process, unlike a device's number.
using DeviceUuid = std::array<uint8_t, 16>;

struct DeviceInfo {
  Bytes capacity;
  Bytes granularity;     // Every page's size and address is a multiple of this power of two.
  bool can_map = false;  // Whether the device has virtual memory management.
  bool can_share_pages = false;
  DeviceUuid uuid{};
};

struct StreamState {
  bool capturing = false;  // Also true once the capture has been invalidated, until it ends.
  StreamId id{};           // Unknown while capturing: asking would invalidate the capture.
};

struct CaptureState {
  enum class Phase : uint8_t { kNone, kActive, kInvalidated };
  Phase phase = Phase::kNone;
  // These are set only while active.
  CaptureId id{};
  GraphHandle graph{};
  std::vector<NodeHandle> frontier;  // What the stream's next node would depend on.
};

enum class EventKind : uint8_t { kFence, kTiming };
enum class StreamKind : uint8_t { kBlocking, kNonBlocking };

// Every method is thread-safe, and leaves the calling thread's current context as it was unless
// it says otherwise. No method invalidates a graph capture, in any capture mode, except those
// under "Context-wide". After a failure nothing has changed and outputs are unset.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  // Devices and contexts. Every primary context that is reported stays retained, so that the
  // runtime's exit handler does not destroy it under Tarn.

  // A thread that has no context gets device 0's primary one, as it would from the CUDA runtime.
  // A primary context that has been reset becomes usable again, under a new id.
  virtual Code CurrentContext(Context& context) = 0;
  virtual bool HasCurrentContext() = 0;
  // Runs `call` with `context` current, unless that fails.
  virtual Code WithContext(const Context& context, const std::function<Code()>& call) = 0;
  // Those whose primary context exists. It creates none.
  virtual std::vector<DeviceId> ActiveDevices() = 0;
  virtual Code PrimaryContext(DeviceId device, Context& context) = 0;
  virtual Code GetDeviceInfo(DeviceId device, DeviceInfo& info) = 0;
  virtual Code FreeMemory(const Context& context, Bytes& free) = 0;
  // False once a device reset or cuCtxDestroy has ended the context. Cheap; creates no context.
  virtual bool IsAlive(const Context& context) = 0;

  // Streams. The legacy and per-thread handles name streams of the current context, which a
  // thread that has none gets as from CurrentContext. Any use of a destroyed handle is undefined.

  virtual Code Identify(StreamHandle stream, StreamState& state) = 0;
  // Half of Identify. False if the stream is capturing, and after any failure.
  virtual bool IsRunning(StreamHandle stream) {
    StreamState state;
    return Identify(stream, state) == Code::kOk && !state.capturing;
  }
  virtual Code StreamContext(StreamHandle stream, Context& context) = 0;
  virtual Code CreateStream(StreamKind kind, int priority, StreamHandle& stream) = 0;
  // Non-blocking.
  virtual Code CreateStreamIn(const Context& context, StreamHandle& stream) = 0;
  virtual Code DestroyStream(StreamHandle stream) = 0;
  virtual Code SynchronizeStream(StreamHandle stream) = 0;
  // Queues the write. The stream need not belong to the current context.
  virtual Code Fill(Range range, uint8_t value, StreamHandle stream) = 0;
  // Queues a step that touches no memory, and that no kernel before or after it overlaps. An event
  // does not do that for a kernel launched with a programmatic dependency. The stream may be
  // capturing.
  virtual Code QueueBarrier(StreamHandle stream) = 0;
  // These copy between ordinary host memory and any accessible range, device or pinned, on
  // `stream`, and wait for that stream.
  virtual Code Read(Range from, void* to, StreamHandle stream) = 0;
  virtual Code Write(const void* from, Range to, StreamHandle stream) = 0;
  // Queues a copy between device memory and a host buffer, on a stream from CreateStreamIn.
  virtual Code QueueCopy(Range from, Address to, StreamHandle stream) = 0;

  // Captures. StreamContext and Fill, which adds a node, also work on a capturing stream,
  // but give kCaptureInvalidated once its capture has been invalidated.

  virtual Code GetCapture(StreamHandle stream, CaptureState& state) = 0;
  // Programmatic edges count too.
  virtual Code NodeDependencies(NodeHandle node, std::vector<NodeHandle>& dependencies) = 0;
  // Calls `gone(argument)` once, on any thread, when the graph, its clones and its executables are
  // destroyed and their launches have finished, or when its capture has failed and ended. `gone`
  // may not call the driver or wait for a thread that does. If this fails, it is never called;
  // nor is it for an executable that a device reset has taken.
  virtual Code NotifyWhenGone(GraphHandle graph, void (*gone)(void*), void* argument) = 0;
  // Forks `probe`, an idle non-blocking stream of the same context that belongs to the caller,
  // into the capture of `stream` and joins it again, adding no node and no edge. From then on
  // Identify(probe) says whether that capture is in progress. Afterwards it can be used again.
  virtual Code JoinCapture(StreamHandle stream, StreamHandle probe) = 0;

  // Events. An event is recorded only on streams of its own context.

  virtual Code CreateEvent(const Context& context, EventKind kind, EventHandle& event) = 0;
  virtual Code DestroyEvent(EventHandle event) = 0;
  // May block while the stream's queue is full.
  virtual Code RecordEvent(EventHandle event, StreamHandle stream) = 0;
  // Later work on `stream`, which is not capturing, waits for the event's latest record.
  virtual Code QueueWait(StreamHandle stream, EventHandle event) = 0;
  // kOk once the latest record has completed, or if there was none; kNotReady before; any other
  // code is a sticky error that has ended the context.
  virtual Code QueryEvent(EventHandle event) = 0;
  // Between two completed timing events.
  virtual Code ElapsedTime(EventHandle start, EventHandle end, Duration& elapsed) = 0;

  // Context-wide. These cover all work queued in the context so far, that of destroyed streams
  // included. They fail, and invalidate the capture, if any of its streams is capturing.

  virtual Code RecordContextEvent(const Context& context, EventHandle event) = 0;
  virtual Code SynchronizeContext(const Context& context) = 0;

  // Mapped pages. None of these waits for queued work, so unmapping protects nothing. A page maps
  // whole, at any number of addresses, and its memory returns once it is released and unmapped.

  virtual Code ReserveAddresses(Bytes size, Address& start) = 0;
  virtual Code ReleaseAddresses(Range range) = 0;
  virtual Code CreatePage(DeviceId device, Bytes size, PageHandle& page) = 0;
  // In the host's memory, near `device`. It cannot be exported. Some drivers refuse it, and so do
  // containers that hide the host's NUMA nodes.
  virtual Code CreateHostPage(DeviceId device, Bytes size, PageHandle& page) = 0;
  virtual Code ReleasePage(PageHandle page) = 0;
  virtual Code Map(Range range, PageHandle page) = 0;
  // For these three, `range` is one or more whole, adjacent mappings within one reservation.
  virtual Code GrantAccess(Range range, DeviceId device) = 0;
  virtual Code GrantHostAccess(Range range) = 0;  // To pages in the host's memory.
  virtual Code Unmap(Range range) = 0;

  // The driver's own allocations, as from cudaMalloc. Freeing also takes managed, pitched and
  // stream-ordered ones, and gives kInvalidValue for anything else.

  virtual Code AllocatePlain(const Context& context, Bytes size, Address& start) = 0;
  virtual Code FreePlain(Address start) = 0;  // Waits for the device: context-wide.
  virtual Code FreePlainAsync(Address start, StreamHandle stream) = 0;

  // Pinned host memory, usable from every context until `context` ends.

  virtual Bytes HostCapacity() = 0;
  virtual Code AllocateHost(const Context& context, Bytes size, Address& start) = 0;
  // Context-wide. Also takes cudaMallocHost's memory, and gives kInvalidValue for anything else.
  virtual Code FreeHost(Address start) = 0;

  // Host buffers. They are far quicker to make than pinned memory, and are only for copies. They
  // and their contents outlive `context`, though copies are then slower.

  // What the process could still take before the host, or its container, runs out.
  virtual Bytes HostAvailable() = 0;
  // `size` is a multiple of 2 MiB.
  virtual Code AllocateHostBuffer(const Context& context, Bytes size, Address& start) = 0;
  // Context-wide. No queued copy uses the buffer.
  virtual Code FreeHostBuffer(const Context& context, Range buffer) = 0;
  // The CPU copies it, with no call to CUDA. No queued copy writes to `from`.
  virtual void ReadHostBuffer(Range from, void* to) = 0;

  // Other devices and processes.

  // kOk if `device` can reach the memory of `owner`, and otherwise kNoPeerAccess.
  virtual Code CanAccessPeer(DeviceId device, DeviceId owner) = 0;
  // For plain allocations, present and future. Already enabled is success.
  virtual Code EnablePeerAccess(const Context& user, const Context& owner) = 0;
  // These share a plain allocation, given by its start, with another process. Imports are counted.
  virtual Code ExportPlain(Address start, IpcHandle& handle) = 0;
  virtual Code ImportPlain(const Context& context, const IpcHandle& handle, Address& start) = 0;
  virtual Code CloseImport(Address start) = 0;
  // Finds the `mapping` of the page that holds `address`. Another page there would have another id.
  virtual Code IdentifyMapping(Address address, Range& mapping, uint64_t& id) = 0;
  // These share the page whose `mapping` holds `address`. An imported page is as one created here.
  virtual Code ExportPage(Address address, Range& mapping, Descriptor& exported) = 0;
  virtual Code ImportPage(const Descriptor& exported, PageHandle& page) = 0;

  // The host.

  virtual Duration Now() = 0;  // Monotonic.
  virtual void Sleep(Duration duration) = 0;
  // One line for a user, such as "out of memory", or why the driver could not be loaded.
  virtual std::string Describe(Code code) = 0;

  // Success for kOk, and otherwise a failure that says what Tarn was `doing`.
  Status Check(Code code, std::string_view doing) {
    if (code == Code::kOk) [[likely]]
      return {};
    return Failure(code, doing);
  }

  // From now on Check adds `hint`, a likely cause, to every kIllegalAddress.
  void SetFaultHint(std::string hint) {
    const Guard guard(hint_mutex_);
    fault_hint_ = std::move(hint);
  }
  bool has_fault_hint() {
    const Guard guard(hint_mutex_);
    return !fault_hint_.empty();
  }

 private:
  [[gnu::cold, gnu::noinline]] Status Failure(Code code, std::string_view doing) {
    std::string message = std::string(doing) + ": " + Describe(code);
    const Guard guard(hint_mutex_);
    if (code == Code::kIllegalAddress && !fault_hint_.empty()) message += "; " + fault_hint_;
    return {code, std::move(message)};
  }

  Mutex hint_mutex_;
  std::string fault_hint_ TARN_GUARDED_BY(hint_mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_DRIVER_H_
