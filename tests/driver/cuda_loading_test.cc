// The real driver on machines where CUDA cannot work.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "allocator/driver/cuda/cuda_driver.h"
#include "tests/support/printers.h"

namespace tarn {
namespace {

constexpr const char* kFake = "tests/driver/libfake_cuda.so";

void SetFake(int version, int result_of_init = 0, const char* missing = "") {
  void* const library = dlopen(kFake, RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  const auto set = reinterpret_cast<void (*)(int, int, const char*)>(dlsym(library, "FakeCudaSet"));
  set(version, result_of_init, missing);
}

void ExpectEveryMethodFails(const char* file, Code expected, const char* reason) {
  CudaDriver driver(file);
  Context context;
  DeviceInfo info;
  Bytes size;
  StreamState state;
  StreamHandle stream = kLegacyStream;
  EventHandle event{};
  PageHandle page{};
  Duration time{};
  Range range;
  CaptureState capture;
  std::vector<NodeHandle> nodes;
  IpcHandle handle{};
  Descriptor descriptor;
  const std::vector<Code> codes = {
      driver.Identify(stream, state),
      driver.CurrentContext(context),
      driver.PrimaryContext({}, context),
      driver.GetDeviceInfo({}, info),
      driver.FreeMemory(context, size),
      driver.StreamContext(stream, context),
      driver.CreateStream(StreamKind::kBlocking, 0, stream),
      driver.DestroyStream(stream),
      driver.SynchronizeStream(stream),
      driver.Fill(range, 0, stream),
      driver.CreateEvent(context, EventKind::kFence, event),
      driver.DestroyEvent(event),
      driver.RecordEvent(event, stream),
      driver.QueryEvent(event),
      driver.ElapsedTime(event, event, time),
      driver.RecordContextEvent(context, event),
      driver.SynchronizeContext(context),
      driver.ReserveAddresses(size, range.start),
      driver.ReleaseAddresses(range),
      driver.CreatePage({}, size, page),
      driver.CreateHostPage({}, size, page),
      driver.ReleasePage(page),
      driver.GrantHostAccess(range),
      driver.Map(range, page),
      driver.GrantAccess(range, {}),
      driver.Unmap(range),
      driver.AllocatePlain(context, size, range.start),
      driver.FreePlain(range.start),
      driver.FreePlainAsync(range.start, stream),
      driver.CreateStreamIn(context, stream),
      driver.Read(range, &size, stream),
      driver.Write(&size, range, stream),
      driver.GetCapture(stream, capture),
      driver.NodeDependencies({}, nodes),
      driver.NotifyWhenGone({}, nullptr, nullptr),
      driver.JoinCapture(stream, stream),
      driver.QueueWait(stream, event),
      driver.AllocateHost(context, size, range.start),
      driver.FreeHost(range.start),
      driver.CanAccessPeer({}, DeviceId{1}),
      driver.EnablePeerAccess(context, {.device = DeviceId{1}}),
      driver.ExportPlain(range.start, handle),
      driver.ImportPlain(context, handle, range.start),
      driver.CloseImport(range.start),
      driver.IdentifyMapping(range.start, range, context.id),
      driver.ExportPage(range.start, range, descriptor),
      driver.ImportPage(descriptor, page),
  };
  EXPECT_EQ(codes, std::vector<Code>(codes.size(), expected));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, reason, driver.Describe(expected));
  EXPECT_NE(driver.Describe(Code::kOutOfMemory), driver.Describe(expected));
}

TEST(CudaLoading, SaysWhenThereIsNoDriver) {
  ExpectEveryMethodFails("libno_such_cuda.so.1", Code::kInsufficientDriver,
                         "no NVIDIA driver was found (libno_such_cuda.so.1");
}

TEST(CudaLoading, SaysWhenTheLibraryIsSomethingElse) {
  ExpectEveryMethodFails("libm.so.6", Code::kInsufficientDriver, "not an NVIDIA driver");
}

TEST(CudaLoading, NamesBothVersionsWhenTheDriverIsTooOld) {
  SetFake(12040);
  ExpectEveryMethodFails(kFake, Code::kInsufficientDriver, "CUDA 12.4, and Tarn needs 12.5");
}

TEST(CudaLoading, NamesAMissingEntryPoint) {
  SetFake(13000, 0, "cuMemMap");
  ExpectEveryMethodFails(kFake, Code::kInsufficientDriver, "lacks cuMemMap");
}

TEST(CudaLoading, PassesOnWhyTheDriverDidNotStart) {
  SetFake(13000, static_cast<int>(Code::kNoDevice));
  ExpectEveryMethodFails(kFake, Code::kNoDevice, "the fake's reason");
  constexpr int kKernelModuleMismatch = 803;
  SetFake(13000, kKernelModuleMismatch);
  ExpectEveryMethodFails(kFake, Code::kInsufficientDriver, "the fake's reason");
}

TEST(CudaLoading, LoadsAtFirstUseAndNeedsNothingNewerThanCuda12Point5) {
  SetFake(0);
  CudaDriver driver(kFake);
  SetFake(12050);
  DeviceInfo info;
  EXPECT_EQ(driver.GetDeviceInfo({}, info), Code::kNotSupported) << "The call did not get through";
}

}  // namespace
}  // namespace tarn
