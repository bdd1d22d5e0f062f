// A driver with no GPU behind it, which checks that its user is safe.
#ifndef TARN_ALLOCATOR_DRIVER_SIM_SIM_DRIVER_H_
#define TARN_ALLOCATOR_DRIVER_SIM_SIM_DRIVER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/driver/driver.h"
#include "allocator/driver/sim/call_log.h"
#include "allocator/driver/sim/events.h"
#include "allocator/driver/sim/graphs.h"
#include "allocator/driver/sim/memory.h"
#include "allocator/driver/sim/oracle.h"
#include "allocator/driver/sim/sim_config.h"
#include "allocator/driver/sim/streams.h"
#include "allocator/driver/sim/timeline.h"
#include "allocator/driver/sim/violations.h"

namespace tarn {

// What exists in the driver, over all devices.
struct SimResources {
  size_t reservations = 0;
  size_t pages = 0;  // Released ones count while they are mapped.
  size_t mappings = 0;
  size_t plain_allocations = 0;  // Pinned and imported ones too.
  size_t streams = 0;            // From CreateStream.
  size_t events = 0;
  size_t graphs = 0;  // Executables too.
  size_t unfinished_work = 0;
  Bytes addresses;
};

struct SimFill {
  Range range;
  uint8_t value = 0;
  StreamId stream{};
};

// Memory holds only what Fill, Write and Store have put there, and no address is a host pointer.
// Time is virtual: it passes only in Sleep and Advance. Every method is thread-safe. Those beyond
// Driver's are not counted, hooked or failed, and report misuse as a violation. Unlike CUDA, it
// imports its own exports, so that a second allocator can stand for another process.
//
//   SimDriver sim({.capacity = GiB(1), .progress = Progress::kManual});
//   Range block = ...;  // From the allocator under test.
//   sim.HandOut(block, stream);
//   sim.Use(block, stream);
//   sim.TakeBack(block.start);
//   ...  // Free it, allocate again, and so on.
//   EXPECT_THAT(sim.Violations(), IsEmpty());
class SimDriver : public Driver {
 public:
  explicit SimDriver(SimConfig config = {});

  Code CurrentContext(Context& context) override;
  Code PrimaryContext(DeviceId device, Context& context) override;
  Code GetDeviceInfo(DeviceId device, DeviceInfo& info) override;
  Code FreeMemory(const Context& context, Bytes& free) override;
  bool HasCurrentContext() override { return true; }  // Threads start on device 0.
  std::vector<DeviceId> ActiveDevices() override;     // All of them.
  bool IsAlive(const Context& context) override;
  Code WithContext(const Context& context, const std::function<Code()>& call) override;
  Code Identify(StreamHandle stream, StreamState& state) override;
  Code StreamContext(StreamHandle stream, Context& context) override;
  Code CreateStream(StreamKind kind, int priority, StreamHandle& stream) override;
  Code CreateStreamIn(const Context& context, StreamHandle& stream) override;
  Code DestroyStream(StreamHandle stream) override;
  Code SynchronizeStream(StreamHandle stream) override;
  Code Fill(Range range, uint8_t value, StreamHandle stream) override;
  Code QueueBarrier(StreamHandle stream) override;
  Code Read(Range from, void* to, StreamHandle stream) override;
  Code Write(const void* from, Range to, StreamHandle stream) override;
  Code QueueCopy(Range from, Address to, StreamHandle stream) override;
  Code GetCapture(StreamHandle stream, CaptureState& state) override;
  Code NodeDependencies(NodeHandle node, std::vector<NodeHandle>& dependencies) override;
  Code NotifyWhenGone(GraphHandle graph, void (*gone)(void*), void* argument) override;
  Code JoinCapture(StreamHandle stream, StreamHandle probe) override;
  Code CreateEvent(const Context& context, EventKind kind, EventHandle& event) override;
  Code DestroyEvent(EventHandle event) override;
  Code RecordEvent(EventHandle event, StreamHandle stream) override;
  Code QueueWait(StreamHandle stream, EventHandle event) override;
  Code QueryEvent(EventHandle event) override;
  Code ElapsedTime(EventHandle start, EventHandle end, Duration& elapsed) override;
  Code RecordContextEvent(const Context& context, EventHandle event) override;
  Code SynchronizeContext(const Context& context) override;
  Code ReserveAddresses(Bytes size, Address& start) override;
  Code ReleaseAddresses(Range range) override;
  Code CreatePage(DeviceId device, Bytes size, PageHandle& page) override;
  Code CreateHostPage(DeviceId device, Bytes size, PageHandle& page) override;
  Code ReleasePage(PageHandle page) override;
  Code Map(Range range, PageHandle page) override;
  Code GrantAccess(Range range, DeviceId device) override;
  Code GrantHostAccess(Range range) override;
  Code Unmap(Range range) override;
  Code AllocatePlain(const Context& context, Bytes size, Address& start) override;
  Code FreePlain(Address start) override;
  Code FreePlainAsync(Address start, StreamHandle stream) override;
  Bytes HostCapacity() override;
  Code AllocateHost(const Context& context, Bytes size, Address& start) override;
  Code FreeHost(Address start) override;
  Bytes HostAvailable() override;
  Code AllocateHostBuffer(const Context& context, Bytes size, Address& start) override;
  Code FreeHostBuffer(const Context& context, Range buffer) override;
  void ReadHostBuffer(Range from, void* to) override;
  Code CanAccessPeer(DeviceId device, DeviceId owner) override;
  Code EnablePeerAccess(const Context& user, const Context& owner) override;
  Code ExportPlain(Address start, IpcHandle& handle) override;
  Code ImportPlain(const Context& context, const IpcHandle& handle, Address& start) override;
  Code CloseImport(Address start) override;
  Code IdentifyMapping(Address address, Range& mapping, uint64_t& id) override;
  Code ExportPage(Address address, Range& mapping, Descriptor& exported) override;
  Code ImportPage(const Descriptor& exported, PageHandle& page) override;
  Duration Now() override { return Duration(now_.load(std::memory_order_relaxed)); }
  // Advances the clock, runs the on-wait hook, and finishes all work that no hold is in front of.
  void Sleep(Duration duration) override;
  std::string Describe(Code code) override;

  // What a program does through CUDA itself. Devices must exist.

  void SetDevice(DeviceId device);
  void SetContext(const Context& context);
  Context CreateContext(DeviceId device);
  // Queues a kernel that reads and writes `range`, which may be empty. A capture only records it.
  void Use(Range range, StreamHandle stream);
  // Queues a kernel that sets every byte.
  void Store(Range range, uint8_t value, StreamHandle stream);
  // Queues a kernel that copies the bytes out. The result is empty until it has run.
  std::shared_ptr<const std::vector<uint8_t>> Load(Range range, StreamHandle stream);
  void WaitEvent(StreamHandle stream, EventHandle event);
  // Makes `later` wait for all that `earlier` has queued, as an event between them would. That
  // also forks and joins the streams of a capture.
  void Order(StreamHandle earlier, StreamHandle later);
  // As cudaDeviceReset: streams, events, work, executables and plain and pinned allocations go,
  // mapped pages stay, and the primary context gets a new id. Take back the lost blocks first.
  void ResetDevice(DeviceId device = {});
  // The same for a context that is not a primary one.
  void DestroyContext(const Context& context);
  // A kernel faults: the primary context's work ends, and its calls give `code` until a reset.
  void Fault(DeviceId device = {}, Code code = Code::kIllegalAddress);

  // Graphs. A GraphHandle here also stands for an executable.

  // The capture mode makes no difference to any method of Driver.
  Code BeginCapture(StreamHandle stream, sim::Family family = sim::Family::kNone);
  // As a call that is not allowed in a capture would.
  void InvalidateCapture(StreamHandle stream);
  Code EndCapture(StreamHandle stream, GraphHandle& graph);
  Code EndCapture(StreamHandle stream);  // Destroys the graph.
  GraphHandle Clone(GraphHandle graph);
  GraphHandle Instantiate(GraphHandle graph);
  void Launch(GraphHandle executable, StreamHandle stream);
  void DestroyGraph(GraphHandle graph);
  // Zero for a dead handle.
  size_t CountNodes(GraphHandle graph);

  // The progress of work.

  // Queues a kernel that runs until Go. The id outlives the handle.
  StreamId Hold(StreamHandle stream);
  void Go(StreamId stream);
  void Go(StreamHandle stream) { Go(IdOf(stream)); }
  void GoAll();
  // These never block: they finish what holds allow, together with the work it is ordered after.
  void Step(StreamId stream);  // The oldest piece.
  void Finish(StreamHandle stream);
  void FinishAll();
  void Advance(Duration duration) { now_.fetch_add(duration.count(), std::memory_order_relaxed); }

  // The oracle.

  // Declares a block that an allocator has just returned for use on `stream` or, without one,
  // on any stream at once. The CPU may use a pinned block at once, unless a capture took it
  // or it stands for device memory.
  enum class Pinned : uint8_t { kForTheCpu, kForTheDevice };
  void HandOut(Range range, std::optional<StreamHandle> stream = std::nullopt,
               Pinned pinned = Pinned::kForTheCpu);
  // Declares that the block is about to be freed.
  void TakeBack(Address start);
  // Declares that a live block's pool is about to be paused, and that it is running again. In
  // between the block is as one that was taken back.
  void SetAside(Address start) { TakeBack(start); }
  void PutBack(Range range);
  // Declares that a pool has been resumed: graphs now use the pages that their addresses have.
  void RebindGraphs();
  // Each starts with its kind: "unordered reuse", "shared bytes", "inaccessible", "unmapped under
  // work", "unmapped under a live block", "dead handle", "unknown block", "deadlock", "capture",
  // "unordered in a graph" or "taken from a graph".
  std::vector<std::string> Violations() const;
  // A line for each kind of resource that has not been given back.
  std::vector<std::string> Leaks() const;

  // Looking in, and interfering.

  CallLog& calls() { return calls_; }
  StreamId IdOf(StreamHandle stream);
  Context ContextOf(StreamHandle stream);
  SimResources Resources() const;
  // Of the device's memory, by this driver's user.
  Bytes Used(DeviceId device = {});
  Bytes PeakUsed(DeviceId device = {});
  Bytes HostUsed();
  Bytes Copied() const;  // By QueueCopy.
  void SetHeldByOthers(Bytes size, DeviceId device = {});
  // Whether all of `range` is mapped and accessible from `device`.
  bool IsAccessible(Range range, DeviceId device = {}) const;
  // Whether any physical byte is behind both. False if either is not accessible.
  bool ShareBytes(Range first, Range second) const;
  std::optional<SimFill> LastFill() const;

 private:
  // Fails for a dead handle, and with the sticky error of the stream's context.
  Code FindWorking(StreamHandle handle, sim::Stream*& stream) TARN_REQUIRES(mutex_);
  // The sticky error of the current context.
  Code CurrentFault() TARN_REQUIRES(mutex_) { return streams_.Fault(streams_.Current()); }
  // Finds a stream on which an operation can really be queued, and not only captured.
  Code FindRunning(StreamHandle handle, sim::Stream*& stream) TARN_REQUIRES(mutex_);
  // For the methods that have no way to fail: null, and a violation, where the above fails.
  sim::Stream* RequireRunning(StreamHandle handle) TARN_REQUIRES(mutex_);
  // Queues or captures work. `prepare`, if given, makes its effect from the range's extents.
  Code Submit(Range range, StreamHandle handle, const sim::Prepare& prepare = nullptr)
      TARN_REQUIRES(mutex_);
  Code SubmitFill(Range range, uint8_t value, StreamHandle handle) TARN_REQUIRES(mutex_);
  Code SubmitLoad(Range range, StreamHandle handle, std::shared_ptr<std::vector<uint8_t>> to)
      TARN_REQUIRES(mutex_);
  void ReportImplicitCapture(Code code) TARN_REQUIRES(mutex_);
  Code FreeAfterContext(Address start, sim::Memory::Kind kind) TARN_EXCLUDES(mutex_);
  void EndContext(const Context& context) TARN_REQUIRES(mutex_);
  Code CoverContext(const Context& context, sim::Frontier& point) TARN_REQUIRES(mutex_);
  Code WaitFor(const sim::Frontier& point) TARN_EXCLUDES(mutex_);

  const SimConfig config_;
  CallLog calls_;
  std::atomic<Duration::rep> now_{0};

  mutable Mutex mutex_;
  sim::Violations violations_ TARN_GUARDED_BY(mutex_);
  sim::Memory memory_ TARN_GUARDED_BY(mutex_);
  sim::Timeline timeline_ TARN_GUARDED_BY(mutex_);
  sim::Streams streams_ TARN_GUARDED_BY(mutex_);
  sim::Events events_ TARN_GUARDED_BY(mutex_);
  sim::Graphs graphs_ TARN_GUARDED_BY(mutex_);
  sim::Oracle oracle_ TARN_GUARDED_BY(mutex_);
  std::optional<SimFill> last_fill_ TARN_GUARDED_BY(mutex_);
  Bytes copied_ TARN_GUARDED_BY(mutex_);
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_SIM_SIM_DRIVER_H_
