// The driver of a real GPU.
#ifndef TARN_ALLOCATOR_DRIVER_CUDA_CUDA_DRIVER_H_
#define TARN_ALLOCATOR_DRIVER_CUDA_CUDA_DRIVER_H_

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/driver/driver.h"

namespace tarn {

struct CudaLibrary;

// Loads NVIDIA's library at first use, and needs CUDA 12.5 or later of it. Where that fails, every
// method gives kInsufficientDriver or kNoDevice, and Describe says why. Primary contexts stay
// retained until the process ends, as the CUDA runtime's do.
//
// So as to leave captures valid, RecordEvent, SynchronizeStream, Read and Write refuse a capturing
// stream with kCaptureUnsupported. While a blocking stream captures, they, Identify, GetCapture,
// Fill and FreePlainAsync refuse the legacy stream with kCaptureImplicit.
class CudaDriver final : public Driver {
 public:
  CudaDriver();
  // `file` is given to dlopen in place of libcuda.so.1. `on_context_end` is called from inside the
  // call that resets or destroys any context that this driver has named.
  explicit CudaDriver(std::string file, void (*on_context_end)() = nullptr);
  ~CudaDriver() override;

  Code CurrentContext(Context& context) override;
  Code PrimaryContext(DeviceId device, Context& context) override;
  Code GetDeviceInfo(DeviceId device, DeviceInfo& info) override;
  Code FreeMemory(const Context& context, Bytes& free) override;
  bool HasCurrentContext() override;
  std::vector<DeviceId> ActiveDevices() override;
  bool IsAlive(const Context& context) override;
  Code WithContext(const Context& context, const std::function<Code()>& call) override;
  Code Identify(StreamHandle stream, StreamState& state) override;
  bool IsRunning(StreamHandle stream) override;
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
  Duration Now() override;
  void Sleep(Duration duration) override;
  std::string Describe(Code code) override;

 private:
  struct Primary {
    std::atomic<ContextHandle> handle{};  // The same for the life of the process.
    std::atomic<uint64_t> retained_id{0};
    std::atomic<bool> held{false};
  };
  static constexpr size_t kMostDevices = 64;

  Code Load();
  // Runs `call`, which gives a CUresult, once the library is loaded. If it fails for want of a
  // current context, runs it again with one lent.
  template <typename Call>
  Code Run(Call call);
  // The same in relaxed capture mode.
  template <typename Call>
  Code RunRelaxed(Call call);
  // Loads the library, and gives the thread a context if `stream` needs one to mean anything.
  Code Prepare(StreamHandle stream);
  [[gnu::cold, gnu::noinline]] Code IdentifyAfterPreparing(StreamHandle stream, StreamState& state);
  Code Identity(ContextHandle handle, Context& context);
  // Starts the device's primary context if need be, and keeps it.
  Code HoldPrimary(DeviceId device, ContextHandle& handle);
  // Follows a retain that is meant to last.
  void KeepOneReference(DeviceId device);
  void WatchForEnd(const Context& context);
  void RetainIfPrimary(const Context& context);
  // Starts a primary context again after a reset.
  Code Revive(ContextHandle handle);
  Code Copy(Address to, Address from, Bytes size, StreamHandle stream);

  const std::string file_;
  void (*const on_context_end_)();
  const std::unique_ptr<CudaLibrary> cuda_;  // Usable once `loaded_`.
  std::atomic<bool> loaded_{false};
  std::once_flag load_once_;
  Status load_status_;
  // Of the context seen last. Lending its primary context spares device 0 an unwanted one.
  std::atomic<DeviceId> device_in_use_{};
  std::array<Primary, kMostDevices> primaries_;
  Mutex watched_mutex_;
  std::set<uint64_t> watched_ TARN_GUARDED_BY(watched_mutex_);  // Ids of contexts.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_DRIVER_CUDA_CUDA_DRIVER_H_
