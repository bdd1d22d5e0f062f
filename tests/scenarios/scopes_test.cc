// The peaks that scopes and streams report.
#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

using Scopes = Scenario;
TARN_RUN_AT_EACH_PACE(Scopes);

TEST_P(Scopes, EachScopeAndEachStreamHasItsOwnPeak) {
  World& w = Start();
  Profiler& profiler = w.allocator().profiler();
  const StreamHandle s1 = NewStream();
  const StreamHandle s2 = NewStream();
  const ScopeId x = profiler.OpenScope("X");
  w.Cycle(MiB(100), s1);
  const ScopeId y = profiler.OpenScope("Y");
  w.Allocate(MiB(30), s2);
  EXPECT_EQ(profiler.ReadScope(x)->peak_live, MiB(100));
  EXPECT_EQ(profiler.ReadScope(y)->peak_live, MiB(30));
  EXPECT_EQ(w.CountersOf(w.sim().IdOf(s1)).peak_live, MiB(100));
  EXPECT_EQ(w.CountersOf(w.sim().IdOf(s2)).peak_live, MiB(30));
  TARN_EXPECT_OK(profiler.CloseScope(y));
  TARN_EXPECT_OK(profiler.CloseScope(x));
}

}  // namespace
}  // namespace tarn::test_support
