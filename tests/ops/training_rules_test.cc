// The rules of `tarn train`, without a GPU.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <set>

#include "tools/train/loss_scale.h"
#include "tools/train/sampler.h"

namespace tarn::ops {
namespace {

TEST(Sampler, RanksShareWhatOneRankWouldSee) {
  train::Sampler alone(23, 4, {}, 5);
  train::Sampler first(23, 2, {.rank = 0, .size = 2}, 5);
  train::Sampler second(23, 2, {.rank = 1, .size = 2}, 5);
  ASSERT_EQ(first.steps_per_epoch(), 5);
  std::array<std::set<int>, 2> epochs;
  for (int step = 0; step < 10; ++step) {
    const std::span<const int> whole = alone.Next();
    EXPECT_TRUE(std::ranges::equal(first.Next(), whole.first(2)));
    EXPECT_TRUE(std::ranges::equal(second.Next(), whole.last(2)));
    epochs.at(step / 5).insert(whole.begin(), whole.end());
  }
  EXPECT_EQ(epochs[0].size(), 20);
  EXPECT_EQ(epochs[1].size(), 20);
  EXPECT_NE(epochs[0], epochs[1]);
}

TEST(LossScale, HalvesAtAnOverflowAndDoublesAfterACalm) {
  train::LossScale scale;
  scale.Observe(INFINITY);
  scale.Observe(NAN);
  for (int i = 1; i < train::LossScale::kStepsBeforeGrowth; ++i) scale.Observe(1);
  EXPECT_EQ(scale.value(), 256);
  scale.Observe(1);
  EXPECT_EQ(scale.value(), 512);
  EXPECT_EQ(scale.overflows(), 2);
}

}  // namespace
}  // namespace tarn::ops
