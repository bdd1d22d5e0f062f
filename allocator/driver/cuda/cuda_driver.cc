#include "allocator/driver/cuda/cuda_driver.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>
#include <utility>

#include "allocator/driver/cuda/calling.h"

namespace tarn {
namespace {

// Every device that can map pages today has this granularity.
constexpr Bytes kUsualGranularity = MiB(2);

constexpr int kMostNumaNodes = 16;

CUmemLocation Location(DeviceId device) {
  return {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = static_cast<int>(device)};
}

// Zero if the driver does not know the attribute.
int Attribute(const CudaLibrary& cuda, DeviceId device, CUdevice_attribute attribute) {
  CUdevice raw = 0;
  int value = 0;
  const bool is_known = cuda.DeviceGet(&raw, static_cast<int>(device)) == CUDA_SUCCESS &&
                        cuda.DeviceGetAttribute(&value, attribute, raw) == CUDA_SUCCESS;
  return is_known ? value : 0;
}

// Whether another process or a network card may reach a page is fixed when it is created.
CUmemAllocationProp PageProperties(const CudaLibrary& cuda, DeviceId device) {
  const auto has = [&](CUdevice_attribute name) { return Attribute(cuda, device, name) != 0; };
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = Location(device)};
  if (has(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)) {
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  }
  properties.allocFlags.gpuDirectRDMACapable =
      has(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
  return properties;
}

[[gnu::always_inline]] inline CUresult AskIdentity(const CudaLibrary& cuda, StreamHandle stream,
                                                   StreamState& state) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CudaId id = 0;
  CUresult result = cuda.StreamIsCapturing(Raw(stream), &capture);
  const bool capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  if (result == CUDA_SUCCESS && !capturing) [[likely]]
    result = cuda.StreamGetId(Raw(stream), &id);
  if (result == CUDA_SUCCESS) [[likely]]
    state = {capturing, StreamId{id}};
  return result;
}

// Fails as a call that cannot be captured would, but leaves the capture valid.
CUresult RefuseCapture(const CudaLibrary& cuda, StreamHandle stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = cuda.StreamIsCapturing(Raw(stream), &capture);
  if (result != CUDA_SUCCESS || capture == CU_STREAM_CAPTURE_STATUS_NONE) return result;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

// The legacy stream never captures, but using it would invalidate a blocking stream's capture.
CUresult RefuseImplicitCapture(const CudaLibrary& cuda, StreamHandle stream) {
  return stream <= kLegacyStream ? RefuseCapture(cuda, stream) : CUDA_SUCCESS;
}

template <typename Call>
CUresult InContextOf(const CudaLibrary& cuda, StreamHandle stream, Call call) {
  CUcontext context = nullptr;
  const CUresult result = cuda.StreamGetCtx(Raw(stream), &context);
  return result == CUDA_SUCCESS ? InContext(cuda, context, call) : result;
}

}  // namespace

CudaDriver::CudaDriver() : CudaDriver("libcuda.so.1") {}

CudaDriver::CudaDriver(std::string file, void (*on_context_end)())
    : file_(std::move(file)),
      on_context_end_(on_context_end),
      cuda_(std::make_unique<CudaLibrary>()) {}

CudaDriver::~CudaDriver() = default;

Code CudaDriver::GetDeviceInfo(DeviceId device, DeviceInfo& info) {
  TARN_PASS_ON(Load());
  const RelaxedCaptureMode relaxed(*cuda_);
  CUdevice raw = 0;
  size_t capacity = 0;
  int can_map = 0;
  TARN_PASS_ON(cuda_->DeviceGet(&raw, static_cast<int>(device)));
  TARN_PASS_ON(cuda_->DeviceTotalMem(&capacity, raw));
  TARN_PASS_ON(cuda_->DeviceGetAttribute(
      &can_map, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, raw));
  size_t granularity = kUsualGranularity.count();
  const CUmemAllocationProp properties = PageProperties(*cuda_, device);
  if (can_map != 0) {
    TARN_PASS_ON(Run([&] {
      return cuda_->MemGetAllocationGranularity(&granularity, &properties,
                                                CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    }));
  }
  CUuuid uuid{};
  cuda_->DeviceGetUuid(&uuid, raw);  // Allocating does not depend on it.
  info = {Bytes(capacity), Bytes(granularity), can_map != 0,
          properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE,
          std::bit_cast<DeviceUuid>(uuid)};
  return Code::kOk;
}

Code CudaDriver::FreeMemory(const Context& context, Bytes& free) {
  size_t available = 0;
  size_t total = 0;
  TARN_PASS_ON(RunRelaxed([&] {
    return InContext(*cuda_, Raw(context.handle),
                     [&] { return cuda_->MemGetInfo(&available, &total); });
  }));
  free = Bytes(available);
  return Code::kOk;
}

Code CudaDriver::Identify(StreamHandle stream, StreamState& state) {
  if (loaded_.load(std::memory_order_acquire) && AskIdentity(*cuda_, stream, state) == CUDA_SUCCESS)
      [[likely]] {
    return Code::kOk;
  }
  return IdentifyAfterPreparing(stream, state);
}

bool CudaDriver::IsRunning(StreamHandle stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  return loaded_.load(std::memory_order_acquire) &&
         cuda_->StreamIsCapturing(Raw(stream), &capture) == CUDA_SUCCESS &&
         capture == CU_STREAM_CAPTURE_STATUS_NONE;
}

Code CudaDriver::CreateStream(StreamKind kind, int priority, StreamHandle& stream) {
  TARN_PASS_ON(Prepare(kLegacyStream));
  const unsigned flags = kind == StreamKind::kBlocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
  CUstream raw = nullptr;
  TARN_PASS_ON(RunRelaxed([&] { return cuda_->StreamCreateWithPriority(&raw, flags, priority); }));
  stream = Wrap<StreamHandle>(raw);
  return Code::kOk;
}

Code CudaDriver::CreateStreamIn(const Context& context, StreamHandle& stream) {
  CUstream raw = nullptr;
  TARN_PASS_ON(RunRelaxed([&] {
    return InContext(*cuda_, Raw(context.handle), [&] {
      return cuda_->StreamCreateWithPriority(&raw, CU_STREAM_NON_BLOCKING, 0);
    });
  }));
  stream = Wrap<StreamHandle>(raw);
  return Code::kOk;
}

Code CudaDriver::DestroyStream(StreamHandle stream) {
  return RunRelaxed([&] {
    if (stream <= kPerThreadStream) return CUDA_ERROR_INVALID_HANDLE;
    return cuda_->StreamDestroy(Raw(stream));
  });
}

Code CudaDriver::SynchronizeStream(StreamHandle stream) {
  TARN_PASS_ON(Prepare(stream));
  return RunRelaxed([&] {
    const CUresult result = RefuseCapture(*cuda_, stream);
    return result == CUDA_SUCCESS ? cuda_->StreamSynchronize(Raw(stream)) : result;
  });
}

Code CudaDriver::Fill(Range range, uint8_t value, StreamHandle stream) {
  TARN_PASS_ON(Prepare(stream));
  TARN_PASS_ON(RefuseImplicitCapture(*cuda_, stream));
  const auto fill = [&] {
    return cuda_->MemsetD8Async(range.start.value(), value, range.size.count(), Raw(stream));
  };
  return Run(
      [&] { return stream <= kPerThreadStream ? fill() : InContextOf(*cuda_, stream, fill); });
}

Code CudaDriver::QueueBarrier(StreamHandle stream) {
  TARN_PASS_ON(Prepare(stream));
  TARN_PASS_ON(RefuseImplicitCapture(*cuda_, stream));
  CUstreamBatchMemOpParams barrier{};
  barrier.memoryBarrier = {CU_STREAM_MEM_OP_BARRIER, CU_STREAM_MEMORY_BARRIER_TYPE_GPU};
  const auto queue = [&] {
    const CUresult result = cuda_->StreamBatchMemOp(Raw(stream), 1, &barrier, 0);
    return result == CUDA_ERROR_NOT_SUPPORTED ? CUDA_SUCCESS : result;
  };
  return Run(
      [&] { return stream <= kPerThreadStream ? queue() : InContextOf(*cuda_, stream, queue); });
}

Code CudaDriver::Read(Range from, void* to, StreamHandle stream) {
  return Copy(Address::Of(to), from.start, from.size, stream);
}

Code CudaDriver::Write(const void* from, Range to, StreamHandle stream) {
  return Copy(to.start, Address::Of(from), to.size, stream);
}

Code CudaDriver::QueueCopy(Range from, Address to, StreamHandle stream) {
  return RunRelaxed([&] {
    return InContextOf(*cuda_, stream, [&] {
      return cuda_->MemcpyAsync(to.value(), from.start.value(), from.size.count(), Raw(stream));
    });
  });
}

Code CudaDriver::CreateEvent(const Context& context, EventKind kind, EventHandle& event) {
  const unsigned flags = kind == EventKind::kFence ? CU_EVENT_DISABLE_TIMING : CU_EVENT_DEFAULT;
  CUevent raw = nullptr;
  TARN_PASS_ON(RunRelaxed([&] {
    return InContext(*cuda_, Raw(context.handle), [&] { return cuda_->EventCreate(&raw, flags); });
  }));
  event = Wrap<EventHandle>(raw);
  return Code::kOk;
}

Code CudaDriver::DestroyEvent(EventHandle event) {
  return RunRelaxed([&] { return cuda_->EventDestroy(Raw(event)); });
}

// A captured record fences nothing, and querying it would invalidate the capture.
Code CudaDriver::RecordEvent(EventHandle event, StreamHandle stream) {
  TARN_PASS_ON(Prepare(stream));
  return Run([&] {
    const CUresult result = RefuseCapture(*cuda_, stream);
    return result == CUDA_SUCCESS ? cuda_->EventRecord(Raw(event), Raw(stream)) : result;
  });
}

Code CudaDriver::QueueWait(StreamHandle stream, EventHandle event) {
  TARN_PASS_ON(Prepare(stream));
  return Run([&] { return cuda_->StreamWaitEvent(Raw(stream), Raw(event), 0); });
}

Code CudaDriver::QueryEvent(EventHandle event) {
  return RunRelaxed([&] { return cuda_->EventQuery(Raw(event)); });
}

Code CudaDriver::ElapsedTime(EventHandle start, EventHandle end, Duration& elapsed) {
  float milliseconds = 0;
  TARN_PASS_ON(
      RunRelaxed([&] { return cuda_->EventElapsedTime(&milliseconds, Raw(start), Raw(end)); }));
  elapsed = std::chrono::round<Duration>(std::chrono::duration<double, std::milli>(milliseconds));
  return Code::kOk;
}

Code CudaDriver::RecordContextEvent(const Context& context, EventHandle event) {
  return Run([&] { return cuda_->CtxRecordEvent(Raw(context.handle), Raw(event)); });
}

Code CudaDriver::SynchronizeContext(const Context& context) {
  return RunRelaxed([&] { return InContext(*cuda_, Raw(context.handle), cuda_->CtxSynchronize); });
}

Code CudaDriver::ReserveAddresses(Bytes size, Address& start) {
  CUdeviceptr raw = 0;
  TARN_PASS_ON(RunRelaxed([&] { return cuda_->MemAddressReserve(&raw, size.count(), 0, 0, 0); }));
  start = Address(raw);
  return Code::kOk;
}

Code CudaDriver::ReleaseAddresses(Range range) {
  return RunRelaxed([&] { return cuda_->MemAddressFree(range.start.value(), range.size.count()); });
}

Code CudaDriver::CreatePage(DeviceId device, Bytes size, PageHandle& page) {
  CUmemGenericAllocationHandle raw = 0;
  TARN_PASS_ON(RunRelaxed([&] {
    const CUmemAllocationProp properties = PageProperties(*cuda_, device);
    return cuda_->MemCreate(&raw, size.count(), &properties, 0);
  }));
  page = PageHandle{raw};
  return Code::kOk;
}

// The device's own NUMA node may be full, or closed to the process, while another is not.
Code CudaDriver::CreateHostPage(DeviceId device, Bytes size, PageHandle& page) {
  CUmemGenericAllocationHandle raw = 0;
  TARN_PASS_ON(RunRelaxed([&] {
    const auto create = [&](int node) {
      const CUmemAllocationProp properties{
          .type = CU_MEM_ALLOCATION_TYPE_PINNED,
          .location = {.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = node}};
      return cuda_->MemCreate(&raw, size.count(), &properties, 0);
    };
    const int nearest = std::max(Attribute(*cuda_, device, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID), 0);
    CUresult result = create(nearest);
    for (int node = 0; result != CUDA_SUCCESS && node < kMostNumaNodes; ++node) {
      const CUresult other = node != nearest ? create(node) : result;
      if (other == CUDA_SUCCESS || other == CUDA_ERROR_OUT_OF_MEMORY) result = other;
    }
    return result;
  }));
  page = PageHandle{raw};
  return Code::kOk;
}

Code CudaDriver::ReleasePage(PageHandle page) {
  return RunRelaxed([&] { return cuda_->MemRelease(static_cast<uint64_t>(page)); });
}

Code CudaDriver::Map(Range range, PageHandle page) {
  return RunRelaxed([&] {
    return cuda_->MemMap(range.start.value(), range.size.count(), 0, static_cast<uint64_t>(page),
                         0);
  });
}

Code CudaDriver::GrantAccess(Range range, DeviceId device) {
  const CUmemAccessDesc access{Location(device), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return RunRelaxed(
      [&] { return cuda_->MemSetAccess(range.start.value(), range.size.count(), &access, 1); });
}

Code CudaDriver::GrantHostAccess(Range range) {
  const CUmemAccessDesc access{{.type = CU_MEM_LOCATION_TYPE_HOST_NUMA},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return RunRelaxed(
      [&] { return cuda_->MemSetAccess(range.start.value(), range.size.count(), &access, 1); });
}

Code CudaDriver::Unmap(Range range) {
  return RunRelaxed([&] { return cuda_->MemUnmap(range.start.value(), range.size.count()); });
}

Code CudaDriver::AllocatePlain(const Context& context, Bytes size, Address& start) {
  CUdeviceptr raw = 0;
  TARN_PASS_ON(RunRelaxed([&] {
    return InContext(*cuda_, Raw(context.handle),
                     [&] { return cuda_->MemAlloc(&raw, size.count()); });
  }));
  start = Address(raw);
  return Code::kOk;
}

Code CudaDriver::FreePlain(Address start) {
  return Run([&] { return start ? cuda_->MemFree(start.value()) : CUDA_ERROR_INVALID_VALUE; });
}

Code CudaDriver::FreePlainAsync(Address start, StreamHandle stream) {
  TARN_PASS_ON(Prepare(stream));
  TARN_PASS_ON(RefuseImplicitCapture(*cuda_, stream));
  if (!start) return Code::kInvalidValue;
  const Code code = RunRelaxed([&] { return cuda_->MemFreeAsync(start.value(), Raw(stream)); });
  if (code != Code::kNotSupported) return code;
  // Managed memory, and any on a device without memory pools, cannot be freed in stream order.
  TARN_PASS_ON(SynchronizeStream(stream));
  return RunRelaxed([&] { return cuda_->MemFree(start.value()); });
}

Bytes CudaDriver::HostCapacity() { return Bytes(sysconf(_SC_PAGESIZE)) * sysconf(_SC_PHYS_PAGES); }

Code CudaDriver::AllocateHost(const Context& context, Bytes size, Address& start) {
  void* raw = nullptr;
  TARN_PASS_ON(RunRelaxed([&] {
    if (!size) return CUDA_ERROR_INVALID_VALUE;
    // Linux would sooner kill the process than refuse.
    if (size > HostCapacity()) return CUDA_ERROR_OUT_OF_MEMORY;
    return InContext(*cuda_, Raw(context.handle), [&] {
      return cuda_->MemHostAlloc(&raw, size.count(),
                                 CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    });
  }));
  start = Address::Of(raw);
  return Code::kOk;
}

Code CudaDriver::FreeHost(Address start) {
  return Run(
      [&] { return start ? cuda_->MemFreeHost(start.pointer()) : CUDA_ERROR_INVALID_VALUE; });
}

Duration CudaDriver::Now() { return std::chrono::steady_clock::now().time_since_epoch(); }

void CudaDriver::Sleep(Duration duration) { std::this_thread::sleep_for(duration); }

std::string CudaDriver::Describe(Code code) {
  if (Load() == code && code != Code::kOk) return std::string(load_status_.message());
  return cuda_->Describe(static_cast<CUresult>(code));
}

Code CudaDriver::Load() {
  if (loaded_.load(std::memory_order_acquire)) [[likely]]
    return Code::kOk;
  std::call_once(load_once_, [this] {
    load_status_ = cuda_->Load(file_);
    loaded_.store(load_status_.ok(), std::memory_order_release);
  });
  return load_status_.code();
}

Code CudaDriver::IdentifyAfterPreparing(StreamHandle stream, StreamState& state) {
  TARN_PASS_ON(Prepare(stream));
  return Run([&] { return AskIdentity(*cuda_, stream, state); });
}

Code CudaDriver::Copy(Address to, Address from, Bytes size, StreamHandle stream) {
  // A copy between two host ranges is made by the CPU, so it is not left to the stream's order.
  TARN_PASS_ON(SynchronizeStream(stream));
  const auto copy = [&] {
    return cuda_->MemcpyAsync(to.value(), from.value(), size.count(), Raw(stream));
  };
  TARN_PASS_ON(RunRelaxed(
      [&] { return stream <= kPerThreadStream ? copy() : InContextOf(*cuda_, stream, copy); }));
  return SynchronizeStream(stream);
}

}  // namespace tarn
