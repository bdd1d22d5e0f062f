// The profile of a real program, through the public API, with CUPTI and NVTX on.
#include <cuda_runtime_api.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "tarn/tarn.hpp"
#include "tests/profile/recorded.h"
#include "tests/support/device/device_work.h"
#include "tests/support/gpu.h"

namespace tarn::profile {
namespace {

constexpr size_t kSize = size_t{1} << 20;

uint64_t IdOf(cudaStream_t stream) {
  unsigned long long id = 0;
  EXPECT_EQ(cudaStreamGetId(stream, &id), cudaSuccess);
  return id;
}

std::vector<SpanRecord> SpansOn(cudaStream_t stream, const Recorded& file, Activity activity,
                                Source source) {
  std::vector<SpanRecord> spans = file.All<SpanRecord>();
  std::erase_if(spans, [&](const SpanRecord& span) {
    return span.stream != IdOf(stream) || span.source != source ||
           file.OpOf(span).activity != activity;
  });
  return spans;
}

class GpuProfile : public testing::Test {
 protected:
  void SetUp() override {
    TARN_SKIP_WITHOUT_GPU();
    static const cudaError_t configured =
        tarnConfigure(("kernels=on,nvtx=on,stacks=8,profile=" + path_).c_str());
    ASSERT_EQ(configured, cudaSuccess);
    step();
    work_.emplace();
  }
  Recorded Read() {
    synchronize_device();
    flush_profile();
    return Recorded(path_);
  }

  const std::string path_ = TemporaryProfile("gpu");
  std::optional<test_support::DeviceWork> work_;
};

TEST_F(GpuProfile, BothSourcesShowAWaitApartFromTheOp) {
  const Stream slow("slow");
  const Stream waiting("waiting");
  cudaEvent_t event = nullptr;
  ASSERT_EQ(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), cudaSuccess);
  work_->Hold(slow);
  ASSERT_EQ(cudaEventRecord(event, slow), cudaSuccess);
  {
    const ScopedPhase phase("forward", waiting);
    const ScopedOp op({.name = "behind", .flops = 5}, waiting);
    wait_event(waiting, event);
    work_->Delay(std::chrono::microseconds(200), waiting);
  }
  usleep(20'000);
  work_->Go();
  synchronize_event(event);
  synchronize_stream(waiting);

  const Recorded file = Read();
  const SpanRecord op = file.Spans("behind").at(0);
  const SpanRecord wait = SpansOn(waiting, file, Activity::kWait, Source::kEvents).at(0);
  EXPECT_GT(op.waited, 0);
  EXPECT_EQ(op.waited, wait.end - wait.start);
  EXPECT_EQ(op.flops, 5U);
  EXPECT_EQ(file.Text(file.OpOf(op).phase), "forward");

  const SpanRecord kernel = SpansOn(waiting, file, Activity::kCompute, Source::kCupti).at(0);
  const SpanRecord seen = SpansOn(waiting, file, Activity::kWait, Source::kCupti).at(0);
  EXPECT_EQ(seen.other_stream, IdOf(slow));
  EXPECT_FALSE(SpansOn(cudaStreamLegacy, file, Activity::kCompute, Source::kCupti).empty());
  EXPECT_LT(kernel.queued, seen.end);
  EXPECT_EQ(kernel.thread, op.thread);
  EXPECT_EQ(file.Text(file.OpOf(kernel).kind).find_first_of(" :("), std::string::npos);
  const std::vector<HostWaitRecord> host_waits = file.All<HostWaitRecord>();
  EXPECT_EQ(std::ranges::count(host_waits, IdOf(waiting), &HostWaitRecord::stream), 2);
  EXPECT_EQ(cudaEventDestroy(event), cudaSuccess);
}

TEST_F(GpuProfile, CopiesHaveTheirDirectionSizeAndStream) {
  const Stream own;
  for (cudaStream_t stream : {own.get(), cudaStreamLegacy, cudaStreamPerThread}) {
    const size_t size = kSize + IdOf(stream);
    Buffer<> first(size, stream);
    Buffer<> second(size, stream);
    std::vector<char> host(size, 7);
    copy_async(first.data(), host.data(), size, stream);
    copy_async(second.data(), first.data(), size, stream);
    host.back() = 0;
    copy_async(host.data(), second.data(), size, stream);

    const Recorded file = Read();
    EXPECT_EQ(host.back(), 7);
    for (const Source source : {Source::kEvents, Source::kCupti}) {
      for (const char* kind : {"copy to device", "copy on device", "copy to host"}) {
        const std::vector<SpanRecord> spans = file.Spans(kind, source);
        const auto copy = std::ranges::find(spans, size, &SpanRecord::bytes);
        ASSERT_NE(copy, spans.end()) << kind;
        EXPECT_EQ(copy->stream, IdOf(stream)) << kind << ", source " << static_cast<int>(source);
      }
    }
  }
}

TEST_F(GpuProfile, TheDeviceHasItsNameAndPeaks) {
  const Buffer<> buffer(kSize, Stream());
  cudaDeviceProp properties{};
  ASSERT_EQ(cudaGetDeviceProperties(&properties, 0), cudaSuccess);
  const Recorded file = Read();
  const DeviceRecord device = file.All<DeviceRecord>().at(0);
  EXPECT_EQ(file.Text(device.name), properties.name);
  EXPECT_GT(device.peak_bytes, 0U);
  EXPECT_FALSE(file.All<CoverageRecord>().empty());
}

TEST_F(GpuProfile, AFailureNamesTagsAndCallSites) {
  const Stream stream;
  const Pool pool(0, "limit=8MiB");
  const Scope scope("activations");
  void* block = nullptr;
  check(tarnMallocFromPoolAsync(&block, 4 * kSize, pool.get(), stream));
  void* second = nullptr;
  ASSERT_EQ(tarnMallocFromPoolAsync(&second, 6 * kSize, pool.get(), stream),
            cudaErrorMemoryAllocation);
  const std::string report = tarnGetLastErrorMessage();
  EXPECT_NE(report.find("1 block: activations"), std::string::npos) << report;
  EXPECT_NE(report.find("1 block: profiler_gpu_test+0x"), std::string::npos) << report;
  check(tarnFreeAsync(block, stream));
  EXPECT_EQ(scope.stats().peak_live_bytes, 4 * kSize);
  EXPECT_EQ(scope.stats().live_bytes, 0U);

  check(tarnSetFrameHook(
      [](tarnFrame* frames, size_t /*capacity*/, void* line) -> size_t {
        frames[0] = {"train.py", "step", static_cast<int>(reinterpret_cast<uintptr_t>(line))};
        return 1;
      },
      reinterpret_cast<void*>(12)));
  Buffer<>(kSize, stream).reset();
  check(tarnSetFrameHook(nullptr, nullptr));
  const Recorded file = Read();
  EXPECT_EQ(file.Text(file.All<FrameRecord>().back().text), "train.py:12 in step");
}

TEST_F(GpuProfile, AGlobalCaptureSurvivesEveryCall) {
  const Stream capturing;
  const Stream beside;
  {
    const ScopedOp earlier("earlier", beside);
  }
  ASSERT_EQ(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal), cudaSuccess);
  usleep(250'000);  // So that the clocks are tied together again during the capture.
  {
    const ScopedPhase phase("captured", capturing);
    const ScopedOp inside("captured", capturing);
    const ScopedOp outside("beside", beside);
    work_->Delay(std::chrono::microseconds(10), capturing);
  }
  step();
  flush_profile();
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamEndCapture(capturing, &graph), cudaSuccess);
  size_t nodes = 0;
  EXPECT_EQ(cudaGraphGetNodes(graph, nullptr, &nodes), cudaSuccess);
  EXPECT_EQ(nodes, 1U);
  EXPECT_EQ(cudaGraphDestroy(graph), cudaSuccess);
  const Recorded file = Read();
  EXPECT_TRUE(file.Spans("captured").empty());
  EXPECT_EQ(file.Spans("beside").size(), 1U);
}

TEST_F(GpuProfile, ADescriptorIsCheckedAndMayBeShort) {
  tarnOp_t op = nullptr;
  tarnOpDesc desc{.name = "op"};
  std::memset(&desc.activity, 9, sizeof desc.activity);
  EXPECT_EQ(tarnOpBeginDesc(&op, &desc), cudaErrorInvalidValue);
  EXPECT_EQ(tarnOpBeginDescSized(&op, &desc, offsetof(tarnOpDesc, activity)), cudaSuccess);
  EXPECT_EQ(tarnOpEnd(op), cudaSuccess);
  EXPECT_EQ(tarnScopeEnd(nullptr), cudaErrorInvalidResourceHandle);
}

}  // namespace
}  // namespace tarn::profile
