// The contract suite on a real GPU, and the facts about CUDA that the simulation has no model of.
#include "allocator/driver/cuda/cuda_driver.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <vector>

#include "tests/driver/contract.h"
#include "tests/support/device/device_work.h"
#include "tests/support/gpu.h"

namespace tarn {
namespace {

cudaStream_t Raw(StreamHandle stream) { return reinterpret_cast<cudaStream_t>(stream); }
cudaEvent_t Raw(EventHandle event) { return reinterpret_cast<cudaEvent_t>(event); }
cudaGraph_t Raw(GraphHandle graph) { return reinterpret_cast<cudaGraph_t>(graph); }
cudaGraphExec_t Executable(GraphHandle graph) { return reinterpret_cast<cudaGraphExec_t>(graph); }
GraphHandle Wrap(const void* graph) { return GraphHandle{reinterpret_cast<uintptr_t>(graph)}; }

// The tests link only the runtime, so that they start, and skip, on a machine with no driver.
template <typename Function>
Function EntryPoint(const char* name, unsigned version) {
  void* address = nullptr;
  const cudaError_t error =
      cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableLegacyStream, nullptr);
  TARN_CHECK(error == cudaSuccess && address != nullptr);
  return reinterpret_cast<Function>(address);
}

std::vector<uint8_t> Read(Range range) {
  std::vector<uint8_t> bytes(range.size.count());
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_EQ(cudaMemcpy(bytes.data(), range.start.pointer(), bytes.size(), cudaMemcpyDefault),
            cudaSuccess);
  return bytes;
}

class CudaRig : public Rig {
 public:
  Driver& driver() override { return driver_; }

  void Hold(StreamHandle stream) override { work_.Hold(Raw(stream)); }
  void Go() override { work_.Go(); }

  void Use(Range range, StreamHandle stream) override {
    work_.Write(range.start.pointer(), range.size.count(), ++seed_, Raw(stream));
    work_.Check(range.start.pointer(), range.size.count(), seed_, Raw(stream));
  }

  void WaitEvent(StreamHandle stream, EventHandle event) override {
    EXPECT_EQ(cudaStreamWaitEvent(Raw(stream), Raw(event)), cudaSuccess);
  }

  void Order(StreamHandle earlier, StreamHandle later) override {
    cudaEvent_t event = nullptr;
    EXPECT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
    EXPECT_EQ(cudaEventRecord(event, Raw(earlier)), cudaSuccess);
    EXPECT_EQ(cudaStreamWaitEvent(Raw(later), event), cudaSuccess);
    EXPECT_EQ(cudaEventDestroy(event), cudaSuccess);
  }

  Code BeginCapture(StreamHandle stream, CaptureMode mode) override {
    return static_cast<Code>(
        cudaStreamBeginCapture(Raw(stream), static_cast<cudaStreamCaptureMode>(mode)));
  }

  Code EndCapture(StreamHandle stream, GraphHandle* graph) override {
    cudaGraph_t raw = nullptr;
    const cudaError_t error = cudaStreamEndCapture(Raw(stream), &raw);
    if (graph != nullptr) {
      *graph = Wrap(raw);
    } else if (raw != nullptr) {
      cudaGraphDestroy(raw);
    }
    return static_cast<Code>(error);
  }

  size_t CountNodes(GraphHandle graph) override {
    size_t count = 0;
    EXPECT_EQ(cudaGraphGetNodes(Raw(graph), nullptr, &count), cudaSuccess);
    return count;
  }

  GraphHandle Clone(GraphHandle graph) override {
    cudaGraph_t clone = nullptr;
    EXPECT_EQ(cudaGraphClone(&clone, Raw(graph)), cudaSuccess);
    return Wrap(clone);
  }

  void DestroyGraph(GraphHandle graph) override {
    EXPECT_EQ(cudaGraphDestroy(Raw(graph)), cudaSuccess);
  }

  GraphHandle Instantiate(GraphHandle graph) override {
    cudaGraphExec_t executable = nullptr;
    EXPECT_EQ(cudaGraphInstantiate(&executable, Raw(graph), 0), cudaSuccess);
    return Wrap(executable);
  }

  void Launch(GraphHandle executable, StreamHandle stream) override {
    EXPECT_EQ(cudaGraphLaunch(Executable(executable), Raw(stream)), cudaSuccess);
  }

  void DestroyExecutable(GraphHandle executable) override {
    EXPECT_EQ(cudaGraphExecDestroy(Executable(executable)), cudaSuccess);
  }

  void ResetDevice() override { EXPECT_EQ(cudaDeviceReset(), cudaSuccess); }

  void Fault() override {
    work_.Write(nullptr, 4, 0, nullptr);
    EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  }

  void InSecondContext(const std::function<void()>& body) override {
    const auto create = EntryPoint<PFN_cuCtxCreate_v12050>("cuCtxCreate", 12050);
    const auto destroy = EntryPoint<PFN_cuCtxDestroy_v4000>("cuCtxDestroy", 4000);
    CUcontext second = nullptr;
    ASSERT_EQ(create(&second, nullptr, 0, 0), CUDA_SUCCESS);  // Also pushes it.
    body();
    EXPECT_EQ(destroy(second), CUDA_SUCCESS);  // Also pops it.
  }

  void MakeCurrent(const Context& context) override {
    EXPECT_EQ(set_current_(reinterpret_cast<CUcontext>(context.handle)), CUDA_SUCCESS);
  }

  bool IsAccessible(Range range) override {
    const auto get_access = EntryPoint<PFN_cuMemGetAccess_v10020>("cuMemGetAccess", 10020);
    const CUmemLocation device{.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
    for (Address at = range.start; at < range.end(); at = at + MiB(2)) {
      unsigned long long flags = 0;
      if (get_access(&flags, &device, at.value()) != CUDA_SUCCESS ||
          flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
        return false;
      }
    }
    Use(range, kLegacyStream);
    return cudaDeviceSynchronize() == cudaSuccess;
  }

  bool AreSameBytes(Range first, Range second) override {
    Use(second, kLegacyStream);
    Use(first, kLegacyStream);
    return Read(first) == Read(second);
  }

  bool WasFilled(Range range, uint8_t value) override {
    return std::ranges::all_of(Read(range), [&](uint8_t byte) { return byte == value; });
  }

  std::string Problems() override { return work_.Problems(); }

 private:
  CudaDriver driver_;
  test_support::DeviceWork work_;
  uint32_t seed_ = 0;
  // Found ahead of time, as it is called during captures.
  PFN_cuCtxSetCurrent_v4000 set_current_ =
      EntryPoint<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent", 4000);
};

using CudaFacts = DriverContract;

TEST_F(CudaFacts, FreeingTakesEveryKindOfAllocationThatCudaMakes) {
  constexpr size_t kSize = 1 << 20;
  const StreamHandle stream = NewStream();
  size_t pitch = 0;
  const std::pair<const char*, std::function<cudaError_t(void**)>> kinds[] = {
      {"cudaMalloc", [&](void** block) { return cudaMalloc(block, kSize); }},
      {"cudaMallocManaged", [&](void** block) { return cudaMallocManaged(block, kSize); }},
      {"cudaMallocPitch", [&](void** block) { return cudaMallocPitch(block, &pitch, 1000, 10); }},
      {"cudaMallocAsync", [&](void** block) { return cudaMallocAsync(block, kSize, Raw(stream)); }},
  };
  for (const auto& [name, allocate] : kinds) {
    SCOPED_TRACE(name);
    void* first = nullptr;
    void* second = nullptr;
    ASSERT_EQ(allocate(&first), cudaSuccess);
    ASSERT_EQ(allocate(&second), cudaSuccess);
    TARN_ASSERT_OK(driver().SynchronizeStream(stream));
    TARN_EXPECT_OK(driver().FreePlain(Address::Of(first)));
    TARN_EXPECT_OK(driver().FreePlainAsync(Address::Of(second), stream));
  }
}

TEST_F(CudaFacts, CopiesWorkAcrossAdjacentPages) {
  const Range from{NewMemory(2).start + unit() / 2, unit()};
  const Range to{NewMemory(2).start + unit() / 4, unit()};
  rig().Use(from, kLegacyStream);
  ASSERT_EQ(cudaMemcpy(to.start.pointer(), from.start.pointer(), from.size.count(),
                       cudaMemcpyDeviceToDevice),
            cudaSuccess);
  EXPECT_TRUE(Read(from) == Read(to));

  constexpr size_t kRow = 4096;
  rig().Use(from, kLegacyStream);
  ASSERT_EQ(cudaMemcpy2D(to.start.pointer(), kRow, from.start.pointer(), kRow, kRow,
                         from.size.count() / kRow, cudaMemcpyDeviceToDevice),
            cudaSuccess);
  EXPECT_TRUE(Read(from) == Read(to));
}

TEST_F(CudaFacts, ANewThreadHasNoContext) {
  OnNewThread([&] { EXPECT_FALSE(driver().HasCurrentContext()); });
}

TEST_F(CudaFacts, LegacyIpcRefusesMappedPages) {
  cudaIpcMemHandle_t handle;
  EXPECT_NE(cudaIpcGetMemHandle(&handle, NewMemory(1).start.pointer()), cudaSuccess);
}

// Without these two hazards, the tests that captures stay valid would prove nothing.

TEST_F(CudaFacts, AskingACapturingStreamsIdInvalidatesTheCapture) {
  const StreamHandle stream = NewStream();
  TARN_ASSERT_OK(rig().BeginGlobalCapture(stream));
  unsigned long long id = 0;
  EXPECT_NE(cudaStreamGetId(Raw(stream), &id), cudaSuccess);
  EXPECT_EQ(rig().EndCapture(stream), Code::kCaptureInvalidated);
}

TEST_F(CudaFacts, AnUnguardedEventQueryInvalidatesAGlobalCapture) {
  const StreamHandle stream = NewStream();
  const EventHandle event = RecordOn(NewStream());
  TARN_ASSERT_OK(driver().SynchronizeContext(context()));
  TARN_ASSERT_OK(rig().BeginGlobalCapture(stream));
  TARN_EXPECT_OK(driver().QueryEvent(event));
  EXPECT_NE(cudaEventQuery(Raw(event)), cudaSuccess) << "The thread was left in relaxed mode";
  EXPECT_EQ(rig().EndCapture(stream), Code::kCaptureInvalidated);
}

}  // namespace

void MakeRig(std::unique_ptr<Rig>& rig) {
  TARN_SKIP_WITHOUT_GPU();
  rig = std::make_unique<CudaRig>();
}

}  // namespace tarn
