// Sticky errors, device resets and destroyed contexts.
#include <chrono>
#include <string>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

using Faults = Scenario;
TARN_RUN_AT_EACH_PACE(Faults);

// A faulted context cannot give everything back, so this has no World to insist on that.
TEST_P(Faults, AStickyErrorIsReportedAsItselfAndNothingWaitsForEver) {
  for (const Backing backing : {Backing::kMapped, Backing::kPlain, Backing::kSeparate}) {
    SimDriver sim({.capacity = MiB(256), .progress = GetParam().progress, .lag = 3});
    Allocator allocator(sim, {.backing = backing});
    StreamHandle s{};
    TARN_ASSERT_OK(sim.CreateStream(GetParam().streams, 0, s));
    const Address first = *allocator.AllocateAsync(MiB(64), s);
    const Address second = *allocator.Allocate(MiB(64));
    const Address pending = *allocator.Allocate(MiB(64));
    sim.Hold(s);
    TARN_EXPECT_OK(allocator.RecordStream(pending, s));
    TARN_EXPECT_OK(allocator.FreeAsync(pending, kPerThreadStream));
    sim.Fault();

    for (const Code code : {allocator.FreeAsync(first, s).code(), allocator.Free(second).code(),
                            allocator.TrimTo({}).code()}) {
      EXPECT_TRUE(code == Code::kOk || code == Code::kIllegalAddress) << static_cast<int>(code);
    }
    TARN_EXPECT_OK(allocator.Stats());
    EXPECT_EQ(allocator.AllocateAsync(MiB(250), s).status().code(), Code::kIllegalAddress);
    const Code code = allocator.Allocate(MiB(250)).status().code();
    EXPECT_TRUE(code == Code::kOk || code == Code::kIllegalAddress) << static_cast<int>(code);
    EXPECT_LT(sim.Now(), std::chrono::seconds(1)) << "A call waited for its time-out";
    allocator.CheckInvariants();
    EXPECT_EQ(sim.Violations(), std::vector<std::string>());
  }
}

TEST_P(Faults, ABlockFromBeforeAResetIsNoLongerValid) {
  World& w = Start();
  const Range lost = w.Allocate(MiB(8), kHost);
  w.ResetDevice();
  EXPECT_EQ(w.allocator().Free(lost.start).code(), Code::kInvalidValue);
  EXPECT_EQ(w.Stats().calls.live, Bytes());
}

TEST_P(Faults, ADestroyedContextsHandlesAreNotUsedAgain) {
  World& w = Start({.capacity = MiB(256)});
  const Context second = w.sim().CreateContext({});
  w.Cycle(MiB(8), kLegacyStream);
  w.sim().SetContext(second);
  const Range block = w.Allocate(MiB(200), kLegacyStream);
  w.Record(block, kPerThreadStream);
  w.Free(block, kLegacyStream);
  w.sim().DestroyContext(second);
  w.Cycle(MiB(256), kLegacyStream);
}

}  // namespace
}  // namespace tarn::test_support
