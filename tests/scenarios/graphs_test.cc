// Memory that is allocated or freed while a graph is captured.
#include <functional>
#include <thread>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

class Graphs : public Scenario {
 protected:
  // Nothing may be left once the graphs are gone, their launches have ended and all is freed.
  static void ExpectAllReturns(World& w) {
    w.sim().GoAll();
    w.sim().FinishAll();
    EXPECT_EQ(w.Stats().graphs, Bytes());
    w.Trim();
    EXPECT_EQ(w.sim().Used(), Bytes());
  }
};
TARN_RUN_AT_EACH_PACE(Graphs);

TEST_P(Graphs, ACaptureThatNeedsTheCacheSucceedsOrFailsCleanly) {
  for (const bool settled : {true, false}) {
    World& w = Start({.capacity = MiB(1024)});
    const StreamHandle s = NewStream();
    if (settled) {
      w.Free(w.Allocate(MiB(600), kHost), kHost);
    } else {
      w.Hold(s);
      w.Cycle(MiB(600), s);
    }
    w.BeginCapture(s);
    const Result<Range> block = w.TryAllocate(MiB(800), s);
    EXPECT_EQ(block.status().code(), settled ? Code::kOk : Code::kOutOfMemory);
    if (block.ok()) w.Use(*block, s);
    w.Launch(w.EndCapture(s), NewStream());
  }
}

TEST_P(Graphs, TheFirstCallMayBeInACapture) {
  for (const bool per_thread : {false, true}) {
    World& w = Start();
    const StreamHandle s = per_thread ? kPerThreadStream : NewStream();
    w.BeginCapture(s);
    w.Free(w.Allocate(MiB(8), s, nullptr, Contents::kZero), s);
    const GraphHandle graph = w.EndCapture(s);
    EXPECT_EQ(w.sim().CountNodes(graph), 1U) << "Only the memset belongs in the graph";
    w.Launch(graph, s);
    w.DestroyGraph(graph);
    ExpectAllReturns(w);
  }
}

TEST_P(Graphs, AnotherThreadAllocatesFreesTrimsAndRunsOutMeanwhile) {
  World& w = Start({.capacity = MiB(256)});
  const StreamHandle s = NewStream();
  const StreamHandle other = w.NewStream(StreamKind::kNonBlocking);
  const Range early = w.Allocate(MiB(16), kHost);
  w.BeginCapture(s);
  w.Cycle(MiB(40), s);
  std::thread([&] {
    w.Cycle(MiB(40), other);
    w.Use(early, other);
    w.Free(early, kHost);
    w.Free(w.Allocate(MiB(16), kHost), kHost);
    w.Trim();
    EXPECT_EQ(Refusal(MiB(250), other), Code::kOutOfMemory);
  }).join();
  w.Cycle(MiB(40), s);
  const GraphHandle graph = w.EndCapture(s);
  w.Launch(graph, other);
  w.DestroyGraph(graph);
  ExpectAllReturns(w);
}

TEST_P(Graphs, ABlockFreedOnAForkStaysWithTheGraphUntilItsLastLaunchEnds) {
  for (const bool made_before : {false, true}) {
    World& w = Start();
    const StreamHandle s0 = NewStream();
    const StreamHandle s1 = NewStream();
    Range block = made_before ? w.Allocate(MiB(40), s1) : Range();
    w.BeginCapture(s0);
    w.Order(s0, s1);
    if (!made_before) block = w.Allocate(MiB(40), s1);
    w.Use(block, s1);
    w.Free(block, s1);
    w.Order(s1, s0);
    const GraphHandle graph = w.EndCapture(s0);
    EXPECT_EQ(w.Stats().graphs, MiB(40));

    w.Trim();
    const Range x = w.Allocate(MiB(40), s1);
    EXPECT_FALSE(w.sim().ShareBytes(x, block));
    w.Hold(s0);
    w.Launch(graph, s0);
    w.DestroyGraph(graph);
    EXPECT_EQ(w.Stats().graphs, MiB(40));
    w.Cycle(MiB(40), s1);
    w.Free(x, s1);
    w.sim().GoAll();
    w.sim().FinishAll();
    w.Trim();
    ExpectAllReturns(w);
  }
}

TEST_P(Graphs, WorkFromBeforeTheCaptureProtectsABlockFreedInIt) {
  World& w = Start();
  const StreamHandle s = NewStream();
  const Range block = w.Allocate(MiB(40), s);
  w.Hold(s);
  w.Use(block, s);
  w.BeginCapture(s);
  w.Free(block, s);
  EXPECT_FALSE(w.sim().ShareBytes(w.Cycle(MiB(40), s), block));
  w.DestroyGraph(w.EndCapture(s));
  const StreamHandle other = w.NewStream(StreamKind::kNonBlocking);
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(w.sim().ShareBytes(w.Allocate(MiB(40), other), block));
}

TEST_P(Graphs, ACaptureReusesItsOwnBlocks) {
  World& w = Start({}, {.limit = MiB(128)});
  const StreamHandle s = NewStream();
  w.BeginCapture(s);
  for (uint64_t i = 0; i < 50; ++i) w.Cycle(MiB(64 - i), s);
  w.Launch(w.EndCapture(s), s);
  EXPECT_LE(w.Stats().graphs, MiB(64));
}

TEST_P(Graphs, ReuseAcrossBranchesFollowsTheEdges) {
  World& w = Start();
  const StreamHandle s0 = NewStream();
  const StreamHandle s1 = NewStream();
  w.BeginCapture(s0);
  w.Order(s0, s1);
  const Range first = w.Cycle(MiB(40), s1);
  EXPECT_FALSE(w.sim().ShareBytes(w.Allocate(MiB(40), s0), first));
  w.Order(s1, s0);
  w.Use({}, s0);
  EXPECT_TRUE(w.sim().ShareBytes(w.Allocate(MiB(40), s0), first));
  w.Launch(w.EndCapture(s0), s1);
}

TEST_P(Graphs, ADeclaredUseOnABranchDelaysReuse) {
  for (const Declare declare : kBeforeAndAfter) {
    World& w = Start();
    const StreamHandle s0 = NewStream();
    const StreamHandle s1 = NewStream();
    w.BeginCapture(s0);
    const Range block = w.Allocate(MiB(40), s0);
    UseElsewhere(block, s0, s1, declare);
    w.Free(block, s0);
    EXPECT_FALSE(w.sim().ShareBytes(w.Cycle(MiB(40), s0), block));
    w.Order(s1, s0);
    w.DestroyGraph(w.EndCapture(s0));
    ExpectAllReturns(w);
  }
}

TEST_P(Graphs, ABlockThatOutlivesTheCaptureReturnsAfterBothItsFreeAndTheGraph) {
  for (const bool freed_first : {true, false}) {
    for (const bool on_host : {true, false}) {
      World& w = Start();
      const StreamHandle s = NewStream();
      const MaybeStream freeing = on_host ? kHost : MaybeStream(s);
      w.BeginCapture(s);
      const Range output = w.Allocate(MiB(40), s);
      w.Use(output, s);
      const GraphHandle graph = w.EndCapture(s);
      if (freed_first) w.Free(output, freeing);
      w.Cycle(MiB(40), s);
      w.Launch(graph, s);
      w.DestroyGraph(graph);
      w.Cycle(MiB(40), s);
      if (!freed_first) w.Free(output, freeing);
      ExpectAllReturns(w);
    }
  }
}

TEST_P(Graphs, AFailedCaptureRefusesAllocationsTakesFreesAndReturnsItsMemory) {
  World& w = Start();
  const StreamHandle s = NewStream();
  const Range before = w.Allocate(MiB(8), s);
  w.BeginCapture(s);
  w.Cycle(MiB(40), s);
  const Range inside = w.Allocate(MiB(8), s);
  const Range survivor = w.Allocate(MiB(8), s);
  w.sim().InvalidateCapture(s);
  EXPECT_EQ(Refusal(MiB(8), s), Code::kCaptureInvalidated);
  w.Free(inside, s);
  w.Free(before, s);
  w.FailCapture(s);
  w.Free(survivor, s);
  w.sim().FinishAll();
  w.Trim();
  ExpectAllReturns(w);
}

TEST_P(Graphs, TheirPagesNeverMoveHoweverShortMemoryIs) {
  World& w = Start({.capacity = MiB(256)});
  const StreamHandle s = NewStream();
  w.BeginCapture(s);
  w.Cycle(MiB(128), s);
  const GraphHandle graph = w.EndCapture(s);
  EXPECT_EQ(Refusal(MiB(200), s), Code::kOutOfMemory);
  w.Launch(graph, s);
  w.Synchronize(s);
  w.DestroyGraph(graph);
  w.Cycle(MiB(256), s);
}

TEST_P(Graphs, ManyComeAndGoAndLeaveNothingBehind) {
  World& w = Start({.capacity = MiB(256)});
  const StreamHandle s = NewStream();
  for (int i = 0; i < 100; ++i) {
    w.BeginCapture(s);
    w.Cycle(MiB(100), s);
    const GraphHandle graph = w.EndCapture(s);
    w.Launch(graph, s);
    w.DestroyGraph(graph);
    w.Synchronize(s);
  }
  EXPECT_LT(w.sim().Resources().streams, 10U);
  ExpectAllReturns(w);
}

TEST_P(Graphs, ThoseOfASharedPoolReuseEachOthersBlocksAndOthersDoNot) {
  for (const GraphPolicy policy : {GraphPolicy::kShared, GraphPolicy::kPrivate}) {
    const bool shared = policy == GraphPolicy::kShared;
    World& w = Start();
    Pool* const pool = w.CreatePool({.graphs = policy}, {}, "graphs");
    const StreamHandle s = NewStream();
    std::vector<GraphHandle> graphs;
    for (int i = 0; i < 4; ++i) {
      w.BeginCapture(s, shared ? pool : nullptr);
      w.UsePoolInCapture(s, pool);
      w.Cycle(MiB(40), s);
      graphs.push_back(w.EndCapture(s));
      w.Launch(graphs.back(), s);
    }
    EXPECT_EQ(w.Stats(pool).graphs, MiB(shared ? 40 : 160));
    EXPECT_EQ(w.Stats().reserved, Bytes());

    // Whichever graphs are left still own what they use.
    for (const size_t doomed : {3, 0, 2, 1}) {
      w.Cycle(MiB(40), s, pool);
      w.Trim();
      w.Launch(graphs[1], s);
      w.Synchronize(s);
      w.DestroyGraph(graphs[doomed]);
    }
    ExpectAllReturns(w);
  }
}

TEST_P(Graphs, TwoCapturesInProgressShareNothingEvenInASharedPool) {
  World& w = Start();
  Pool* const pool = w.CreatePool({.graphs = GraphPolicy::kShared});
  const StreamHandle s0 = NewStream();
  const StreamHandle s1 = NewStream();
  w.BeginCapture(s0, pool);
  w.BeginCapture(s1, pool);
  const Range first = w.Cycle(MiB(40), s0, pool);
  EXPECT_FALSE(w.sim().ShareBytes(w.Cycle(MiB(40), s1, pool), first));
  w.Launch(w.EndCapture(s0), w.NewStream(StreamKind::kNonBlocking));
  w.Launch(w.EndCapture(s1), s1);
}

TEST_P(Graphs, DestroyingAPoolDoesNotTakeAGraphsMemory) {
  World& w = Start();
  Pool* const pool = w.CreatePool({});
  const StreamHandle s = NewStream();
  w.BeginCapture(s);
  w.Cycle(MiB(40), s, pool);
  const GraphHandle graph = w.EndCapture(s);
  ASSERT_FALSE(w.DestroyPool(pool).ok());
  w.Launch(graph, s);
  w.Synchronize(s);
  w.DestroyGraph(graph);
  TARN_EXPECT_OK(w.DestroyPool(pool));
}

TEST_P(Graphs, AFenceOnTheForkDoesNotCoverTheOriginsEarlierWork) {
  World& w = Start();
  const StreamHandle s0 = NewStream();
  const StreamHandle s1 = NewStream();
  const Range block = w.Allocate(MiB(40), s0);
  w.Hold(s0);
  w.Use(block, s0);
  w.BeginCapture(s0);
  w.Order(s0, s1);
  w.Free(block, s1);
  w.Order(s1, s0);
  w.DestroyGraph(w.EndCapture(s0));
  TARN_EXPECT_OK(w.allocator().FenceStream(s1));
  w.Synchronize(s1);
  for (int i = 0; i < 3; ++i) EXPECT_FALSE(w.sim().ShareBytes(w.Allocate(MiB(40), s1), block));
}

TEST_P(Graphs, APinnedBlockStaysWithItsGraphAfterALaterFree) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.BeginCapture(s);
  const Range block = w.Allocate(MiB(8), s, w.HostPool());
  w.Use(block, s);
  const GraphHandle graph = w.EndCapture(s);
  w.Free(block, kHost);
  EXPECT_FALSE(w.sim().ShareBytes(w.Allocate(MiB(8), kHost, w.HostPool()), block));
  w.Launch(graph, s);
}

TEST_P(Graphs, AUseDeclaredOnThePerThreadStreamPreventsReuse) {
  World& w = Start();
  const StreamHandle s = NewStream();
  w.BeginCapture(s);
  const Range block = w.Allocate(MiB(40), s);
  UseElsewhere(block, s, kPerThreadStream, Declare::kBefore);
  w.Free(block, s);
  EXPECT_FALSE(w.sim().ShareBytes(w.Cycle(MiB(40), s), block));
  w.Order(kPerThreadStream, s);
  w.Launch(w.EndCapture(s), s);
}

TEST_P(Graphs, AnAnnouncedCaptureIsSafeBeforeItsFirstCall) {
  World& w = Start();
  const StreamHandle s = NewStream();
  const StreamHandle other = NewStream();
  const Range block = w.Allocate(MiB(8), kHost);
  const Range declared = w.Allocate(MiB(8), other);
  UseElsewhere(declared, other, s, Declare::kBefore);
  w.allocator().WillCapture();
  w.BeginCapture(s);
  EXPECT_EQ(w.allocator().Free(block.start).code(), Code::kCaptureUnsupported);
  std::thread([&] {
    w.Free(block, kHost);
    w.Free(declared, other);
    w.Trim();
  }).join();
  EXPECT_EQ(w.Stats().pending, MiB(16));
  w.DestroyGraph(w.EndCapture(s));
  TARN_EXPECT_OK(w.allocator().DidCapture());
  ExpectAllReturns(w);
}

TEST_P(Graphs, RollingGraphsDoNotGrowASharedPool) {
  World& w = Start();
  Pool* const pool = w.CreatePool({.limit = MiB(128), .graphs = GraphPolicy::kShared});
  const StreamHandle s = NewStream();
  GraphHandle previous{};
  for (int i = 0; i < 20; ++i) {
    w.BeginCapture(s, pool);
    const Range output = w.Allocate(MiB(40), s, pool);
    w.Use(output, s);
    const GraphHandle graph = w.EndCapture(s);
    if (i > 0) w.DestroyGraph(previous);
    previous = graph;
    w.Launch(graph, s);
    w.Free(output, s);
    w.Synchronize(s);
  }
  EXPECT_LE(w.Stats(pool).graphs, MiB(80));
}

TEST_P(Graphs, WhatNeedsADestroyedGraphsMemoryWaitsForItsLastLaunch) {
  enum Need : uint8_t { kShortage, kTrim, kDestroy };
  for (const Need need : {kShortage, kTrim, kDestroy}) {
    World& w = Start({.capacity = MiB(256)});
    Pool* const pool = w.CreatePool({});
    const StreamHandle s = NewStream();
    w.BeginCapture(s);
    w.Cycle(MiB(200), s, pool);
    const GraphHandle graph = w.EndCapture(s);
    w.Hold(s);
    w.Launch(graph, s);
    w.DestroyGraph(graph);
    GoOnWait();
    if (need == kShortage) w.Allocate(MiB(256), NewStream());
    if (need == kTrim) w.Trim();
    if (need == kDestroy) {
      TARN_EXPECT_OK(w.DestroyPool(pool));
    }
    EXPECT_EQ(w.sim().Used(), MiB(need == kShortage ? 256 : 0));
  }
}

}  // namespace
}  // namespace tarn::test_support
