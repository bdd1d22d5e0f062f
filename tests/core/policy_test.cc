// The pool's decisions, each from plain facts.
#include <gtest/gtest.h>

#include <chrono>
#include <vector>

#include "allocator/policy/fence_gate.h"
#include "allocator/policy/handover.h"
#include "allocator/policy/shortage.h"
#include "allocator/policy/small_cache_rule.h"
#include "allocator/policy/supply.h"
#include "tests/support/printers.h"

namespace tarn {
namespace {

using namespace std::chrono_literals;

constexpr Address kStart{uint64_t{1} << 40};

Request RequestFor(Bytes span) { return {span, span}; }

// Eight pages of 4 MiB, with nothing free yet.
class Plans : public ::testing::Test {
 protected:
  Plans() {
    for (uint64_t i = 0; i < 8; ++i) table_.Insert({At(4 * i, 4), region_});
  }
  static Range At(uint64_t start, uint64_t size) { return {kStart + MiB(start), MiB(size)}; }

  PageTable table_;
  const RegionId region_ = table_.AddRegion({kStart, GiB(1)}, SizeClass::kLarge);
  Heap heap_;
};

TEST_F(Plans, GrowthCountsTheFreeBlocksOnBothSidesOfAGap) {
  table_.Erase(kStart + MiB(12));
  heap_.Add({At(9, 3), region_});
  heap_.Add({At(16, 5), region_});
  heap_.Add({At(30, 2), region_});
  EXPECT_EQ(PlanGrowth(table_, heap_, MiB(12), MiB(2)).value_or(Growth()).range, At(12, 4));
  EXPECT_EQ(PlanGrowth(table_, heap_, MiB(13), MiB(2)).value_or(Growth()).range, At(32, 12));
}

TEST_F(Plans, AMoveUsesPartOfAPageOnlyWhenWholeOnesDoNotSuffice) {
  heap_.Add({At(1, 8), region_});
  heap_.Add({At(16, 10), region_});
  const LargeBlocks free(heap_, MiB(2));
  EXPECT_EQ(PlanMove(table_, free, MiB(12)).pieces, (std::vector{At(16, 8), At(4, 4)}));
  const Move tight = PlanMove(table_, free, MiB(19));
  EXPECT_EQ(tight.pieces, (std::vector{At(1, 3), At(16, 8), At(4, 4), At(24, 2)}));
  EXPECT_EQ(tight.pages, 5);
  EXPECT_EQ(tight.shortfall, MiB(2));
}

TEST_F(Plans, TiedPagesCountAsOneUntilTheyAreUntied) {
  table_.Insert({At(32, 4), region_});
  table_.Insert({.home = At(36, 4), .region = region_, .is_tied = true});
  table_.Insert({.home = At(40, 4), .region = region_, .is_tied = true});
  EXPECT_EQ(table_.PageAt(kStart + MiB(37)), At(32, 12));
  EXPECT_EQ(table_.WholePages(At(27, 13)), At(28, 4));
  EXPECT_EQ(table_.WholePages(At(33, 10)), std::nullopt);
  table_.UntieAll();
  EXPECT_EQ(table_.WholePages(At(33, 10)), At(36, 4));
}

TEST_F(Plans, AnExtensionTakesTheLeastFromBothSides) {
  Heap spare;
  heap_.Add({At(2, 4), region_});
  spare.Add({At(6, 8), region_});
  spare.Add({At(16, 3), region_});
  heap_.Add({At(19, 6), region_});
  spare.Add({At(25, 2), region_});
  const auto pieces = [&](uint64_t size) {
    return PlanExtension(heap_, spare, MiB(size), MiB(2)).value_or(Extension()).pieces;
  };
  EXPECT_EQ(pieces(10), (std::vector{At(17, 2), At(25, 2)}));
  EXPECT_EQ(pieces(12), std::vector{At(6, 8)});
  EXPECT_FALSE(PlanExtension(heap_, spare, MiB(13), MiB(2)).has_value());
  EXPECT_FALSE(PlanExtension(heap_, spare, MiB(7), MiB(9)).has_value());
}

TEST_F(Plans, AReleaseTakesWholePagesFromTheTop) {
  heap_.Add({At(2, 12), region_});
  heap_.Add({At(19, 6), region_});
  std::vector<Range> homes;
  for (const Page& page : PlanRelease(table_, LargeBlocks(heap_, MiB(2)), MiB(5))) {
    homes.push_back(page.home);
  }
  EXPECT_EQ(homes, (std::vector{At(20, 4), At(8, 4)}));
}

// Free pages of 8 and 4 MiB, apart, and a request for 12.
class Supplies : public Plans {
 protected:
  Supplies() {
    heap_.Add({At(0, 8), region_});
    heap_.Add({At(16, 4), region_});
  }
  SupplyPlan Plan(Bytes span = MiB(12)) {
    return PlanSupply(RequestFor(span), facts_, table_, heap_);
  }

  SupplyFacts facts_{.held = MiB(32),
                     .reserved = MiB(32),
                     .demand = MiB(32),
                     .available = GiB(64),
                     .room = GiB(64),
                     .granularity = MiB(2),
                     .may_move = true,
                     .move_credit = 3};
};

TEST_F(Supplies, MoveWhileThereIsCreditAndThenGrow) {
  EXPECT_EQ(Plan().move.value_or(Move()).pieces, (std::vector{At(0, 8), At(16, 4)}));
  EXPECT_EQ(Plan().price, 3);
  facts_.move_credit = 2;
  EXPECT_FALSE(Plan().move);
  EXPECT_EQ(Plan().growth.size, MiB(12));
}

TEST(PinnedSupply, GoesAheadOnlyWithRoomAndPastAnIdleAllocationThatIsALittleTooSmall) {
  PageTable table;
  const Range idle{kStart, MiB(10)};
  const RegionId region = table.AddRegion(idle, SizeClass::kLarge);
  table.Insert({idle, region});
  Heap heap;
  heap.Add({idle, region});
  SupplyFacts facts{.room = MiB(32), .granularity = MiB(2), .growth_ahead = MiB(32)};
  const auto growth = [&](Bytes span) {
    facts.growth_alone = span;
    return PlanSupply(RequestFor(span), facts, table, heap).growth.size;
  };
  EXPECT_EQ(growth(MiB(18)), MiB(32));
  EXPECT_EQ(growth(MiB(22)), MiB(22));
  facts.effort = Effort::kFull;
  EXPECT_EQ(growth(MiB(18)), MiB(18));
  facts.effort = Effort::kBounded;
  facts.room = MiB(30);
  EXPECT_EQ(growth(MiB(18)), MiB(18));
}

TEST_F(Supplies, GrowFreelyUpToTheDemand) {
  facts_.demand = MiB(44);
  EXPECT_FALSE(Plan().move);
}

TEST_F(Supplies, GrowOnlyByWhatAMoveWouldLack) {
  facts_.move_credit = 100;
  EXPECT_EQ(Plan(MiB(15)).growth.size, MiB(4));
  EXPECT_FALSE(Plan(MiB(15)).growth.place);
}

TEST_F(Supplies, HeedTheRoomOnlyInAFullEffortAndThenMoveForFree) {
  facts_.move_credit = 0;
  facts_.room = Bytes();
  EXPECT_FALSE(Plan().move);
  facts_.effort = Effort::kFull;
  EXPECT_TRUE(Plan().move);
  EXPECT_EQ(Plan().price, 0);
}

TEST_F(Supplies, GatherByExtendingWhereAMoveSparesLittle) {
  Heap settled;
  settled.Add({At(8, 6), region_});
  facts_.move_credit = 1000;
  const GatherPlan plan = PlanGather(RequestFor(MiB(12)), facts_, table_, heap_, settled);
  EXPECT_EQ(plan.from_settled, std::vector{At(8, 4)});
  EXPECT_FALSE(plan.moves);
}

TEST(PageSizes, FollowTheRequestWithinWhatTheStreamAndTheRoomAllow) {
  const SupplyFacts large{.held = GiB(4), .reserved = GiB(4), .granularity = MiB(2)};
  EXPECT_EQ(PageSizeFor(GiB(1), large, GiB(80)), MiB(64));
  EXPECT_EQ(PageSizeFor(GiB(1), large, GiB(9)), MiB(16));
  EXPECT_EQ(PageSizeFor(GiB(1), large, GiB(5)), MiB(10));
  const SupplyFacts empty{.granularity = MiB(2)};
  EXPECT_EQ(PageSizeFor(MiB(256), empty, GiB(80)), MiB(16));
  EXPECT_EQ(PageSizeFor(KiB(1), empty, GiB(80)), MiB(2));
}

TEST(Handover, AStreamTakesAWholeBlockUnlessItIsToBeFrugal) {
  EXPECT_EQ(BytesToTake(MiB(8), GiB(1), {.streams = 2}), GiB(1));
  EXPECT_EQ(BytesToTake(MiB(8), GiB(1), {.streams = 2, .is_contended = true}), MiB(8));
  EXPECT_EQ(BytesToTake(MiB(8), GiB(1), {.streams = 2, .took_much_lately = true}), MiB(8));
  EXPECT_EQ(BytesToTake(MiB(8), GiB(1), {.streams = 1000}), MiB(8));
  EXPECT_EQ(BytesToTake(KiB(4), MiB(2), {.streams = 2}), KiB(512));
  EXPECT_EQ(BytesToTake(KiB(4), MiB(2), {.streams = 1000}), KiB(4));
}

TEST(Handover, OnlyALaggingDeviceKeepsAPoolContended) {
  EXPECT_EQ(ContendedFor({MiB(1), MiB(1)}, GiB(1)), 0);
  EXPECT_EQ(ContendedFor({MiB(100), MiB(1)}, GiB(1)), 1);
  EXPECT_EQ(ContendedFor({MiB(100), MiB(100)}, GiB(1)), 16);
}

TEST(SmallCacheRule, IsEarnedByAllocatingAndLostInSilence) {
  SmallCacheRule rule;
  for (uint64_t look = 1; look < 8; ++look) EXPECT_FALSE(rule.Covers(KiB(1), {}, look));
  EXPECT_TRUE(rule.Covers(MiB(2), {}, 8));
  EXPECT_FALSE(rule.Covers(MiB(3), {}, 9));
  EXPECT_TRUE(rule.Covers(MiB(3), MiB(2), 10));
  for (int look = 1; look < 64; ++look) EXPECT_TRUE(rule.Covers(KiB(1), {}, 10));
  EXPECT_FALSE(rule.Covers(KiB(1), {}, 10));
}

TEST(FenceGate, FencesEachEarlyFreeAndThenOnlyPastItsBoundOrAtTheLast) {
  FenceGate gate;
  gate.SetBound(MiB(1));
  gate.Open();
  for (int free = 0; free < 256; ++free) EXPECT_TRUE(gate.WantsFence(KiB(1), MiB(1)));
  EXPECT_FALSE(gate.WantsFence(MiB(1), MiB(1)));
  EXPECT_TRUE(gate.WantsFence(KiB(1), MiB(1)));
  EXPECT_TRUE(gate.WantsFence(KiB(1), Bytes()));
}

class ShortagePlans : public testing::Test {
 protected:
  using enum ShortagePlan::Step;
  ShortagePlan Plan(Bytes span = MiB(100)) const { return PlanShortage(RequestFor(span), facts_); }

  ShortageFacts facts_{
      .shortage = {.room = MiB(10), .own = MiB(10), .backlog = {.fenced = MiB(80)}}};
};

TEST_F(ShortagePlans, WaitOnlyForEnough) {
  EXPECT_EQ(Plan().step, kWait);
  EXPECT_EQ(Plan().coming, MiB(80));
  EXPECT_EQ(Plan(MiB(101)).step, kFail);
}

TEST_F(ShortagePlans, EndAtTheTimeOutOrAfterManyRounds) {
  facts_.waited = facts_.timeout = 1s;
  EXPECT_EQ(Plan().step, kTimeOut);
  facts_.rounds = 100;
  EXPECT_EQ(Plan().step, kFail);
}

TEST_F(ShortagePlans, FenceTheContextOnlyForBytesThatNeedItAndNotAtOnce) {
  facts_.shortage.backlog.unfenced = MiB(50);
  EXPECT_FALSE(Plan(MiB(150)).fences_contexts);
  facts_.waited = 2ms;
  EXPECT_TRUE(Plan(MiB(150)).fences_contexts);
  EXPECT_FALSE(Plan().fences_contexts);
  EXPECT_FALSE(Plan().stops_reuse);
  facts_.waited = 200ms;
  EXPECT_TRUE(Plan().stops_reuse);
  facts_.can_fence = false;
  EXPECT_EQ(Plan(MiB(150)).step, kFail);
}

TEST_F(ShortagePlans, WaitOnTheDeviceForNoMoreThanIsNeeded) {
  facts_.shortage.backlog.unfenced = facts_.shortage.backlog.graphs = MiB(50);
  EXPECT_EQ(PlanDeviceWait(MiB(100), facts_.shortage), DeviceWait::kOldestFences);
  EXPECT_EQ(PlanDeviceWait(MiB(150), facts_.shortage), DeviceWait::kEveryStream);
  EXPECT_EQ(PlanDeviceWait(MiB(151), facts_.shortage), DeviceWait::kNothing);
}

TEST(TakingAll, IsOnlyForALargeNeedThatOthersHaveToMeet) {
  EXPECT_TRUE(TakesAll({.need = MiB(400), .others = GiB(1)}));
  EXPECT_FALSE(TakesAll({.need = MiB(300), .others = GiB(1)}));
  EXPECT_FALSE(TakesAll({.need = MiB(400), .others = MiB(500), .room = MiB(400)}));
  EXPECT_FALSE(TakesAll({.need = GiB(2), .own = GiB(1), .others = MiB(1)}));
  EXPECT_TRUE(IsSpared(MiB(63), GiB(1)));
  EXPECT_FALSE(IsSpared(MiB(64), GiB(1)));
}

TEST_F(ShortagePlans, GiveASmallBlockALargePageOnlyOnceWaitingBringsNoSmallOne) {
  EXPECT_EQ(Plan(KiB(1)).step, kWait);
  facts_.first_idle = 1ms;
  EXPECT_EQ(Plan(KiB(1)).step, kTryAnyClass);
}

}  // namespace
}  // namespace tarn
