// The heap and its plans, against models that are too simple to be wrong.
#include "allocator/heap/heap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

#include "allocator/heap/block_table.h"
#include "tests/support/printers.h"

namespace tarn {
namespace {

constexpr Address kBase{uint64_t{1} << 40};
constexpr auto kExhaustive = Heap::Search::kExhaustive;

// An extent that names no region is of the small class.
Block* Take(Heap& heap, Bytes size) {
  Block* const source = heap.Find(size, SizeClass::kSmall, kExhaustive);
  return source != nullptr ? heap.Allocate(source, size) : nullptr;
}

TEST(Heap, RegionsThatTouchDoNotMerge) {
  Heap heap;
  heap.Add({{kBase, MiB(2)}, RegionId{0}});
  heap.Add({{kBase + MiB(2), MiB(2)}, MakeRegionId(1, SizeClass::kSmall)});
  EXPECT_EQ(Take(heap, MiB(3)), nullptr);
  heap.Add({{kBase + MiB(4), MiB(2)}, MakeRegionId(1, SizeClass::kSmall)});
  EXPECT_EQ(Take(heap, MiB(3))->start, kBase + MiB(2));
  heap.CheckInvariants();
}

TEST(Heap, TheFrontierIsUsedLastEvenIfItFitsBest) {
  Heap heap;
  heap.Add({{kBase, MiB(64)}});
  heap.Add({{kBase + MiB(100), MiB(2)}});
  heap.SetFrontier({}, kBase + MiB(102));
  EXPECT_EQ(Take(heap, MiB(2))->start, kBase);
  EXPECT_EQ(Take(heap, MiB(62))->start, kBase + MiB(2));
  EXPECT_EQ(Take(heap, MiB(2))->start, kBase + MiB(100));
}

TEST(Heap, ReusingTheFrontOfABlockLeavesItsTailToOthers) {
  Heap heap;
  heap.Add({{kBase, GiB(1)}});
  for (uint64_t epoch = 1; epoch < 10; ++epoch) heap.Free(Take(heap, MiB(10)), Epoch{epoch});
  const std::vector<Extent> taken = heap.RemoveCompleted(kSettled, 10);
  ASSERT_EQ(taken.size(), 1);
  EXPECT_EQ(taken[0].range, (Range{kBase + MiB(10), GiB(1) - MiB(10)}));
}

// The model has a cell for every 512 bytes.
class HeapModel : public ::testing::TestWithParam<unsigned> {
 protected:
  enum class State : uint8_t { kOutside, kFree, kLive };
  struct Cell {
    State state = State::kOutside;
    Epoch last_use = kSettled;
  };

  std::span<Cell> Cells(Range range) {
    return std::span(cells_).subspan((range.start - kBase).count() / 512, range.size.count() / 512);
  }
  void Change(Range range, State from, State to, Epoch no_later_than, Epoch stamp) {
    for (Cell& cell : Cells(range)) {
      ASSERT_EQ(cell.state, from);
      ASSERT_LE(cell.last_use, no_later_than);
      cell = {to, std::max(cell.last_use, stamp)};
    }
  }
  Bytes LongestFreeRun() const {
    uint64_t longest = 0;
    uint64_t run = 0;
    for (const Cell& cell : cells_) {
      run = cell.state == State::kFree ? run + 1 : 0;
      longest = std::max(longest, run);
    }
    return kAlignment * longest;
  }

  std::vector<Cell> cells_ = std::vector<Cell>(1024);
};

TEST_P(HeapModel, NeverUnderstatesALastUseNorMissesAFit) {
  std::mt19937 random(GetParam());
  Heap heap;
  BlockTable table;
  std::vector<Address> live;
  std::vector<Range> outside = {{kBase, kAlignment * cells_.size()}};
  for (uint64_t step = 1; step < 1500 && !HasFailure(); ++step) {
    const Epoch now{step};
    const unsigned choice = random() % 10;
    if (choice < 4) {
      const Bytes size = kAlignment * (1 + random() % (random() % 4 == 0 ? 200 : 8));
      Block* const block = Take(heap, size);
      ASSERT_EQ(block != nullptr, size <= LongestFreeRun());
      if (block == nullptr) continue;
      Change(block->range(), State::kFree, State::kLive, block->epoch, kSettled);
      if (table.full()) table.Refit();
      table.Insert(block->start, block, block->epoch, size, Label());
      live.push_back(block->start);
    } else if (choice < 8 && !live.empty()) {
      std::swap(live[random() % live.size()], live.back());
      BlockTable::Entry* const entry = table.Find(live.back());
      ASSERT_NE(entry, nullptr);
      Block* const block = entry->block;
      table.Erase(entry);
      EXPECT_EQ(table.Find(live.back()), nullptr);
      live.pop_back();
      Change(block->range(), State::kLive, State::kFree, now, now);
      heap.Free(block, now);
    } else if (choice == 8) {
      const Epoch completed{step - random() % std::min<uint64_t>(step, 40)};
      for (const Extent& extent : heap.RemoveCompleted(completed, 1 + random() % 4)) {
        Change(extent.range, State::kFree, State::kOutside, completed, kSettled);
        std::ranges::fill(Cells(extent.range), Cell());
        outside.push_back(extent.range);
      }
    } else {
      for (const Range& range : std::exchange(outside, {})) {
        Change(range, State::kOutside, State::kFree, kSettled, kSettled);
        heap.Add({range});
      }
    }
    heap.CheckInvariants();
  }
}

INSTANTIATE_TEST_SUITE_P(Seed, HeapModel, ::testing::Values(1, 2, 3));

TEST(BlockTable, ShrinksAfterABurstAndKeepsWhatIsLeft) {
  BlockTable table;
  const auto start = [](uint64_t index) { return kBase + kAlignment * index; };
  for (uint64_t i = 0; i < 10'000; ++i) {
    if (table.full()) table.Refit();
    table.Insert(start(i), nullptr, kSettled, Bytes(i), Label());
  }
  for (uint64_t i = 10; i < 10'000; ++i) table.Erase(table.Find(start(i)));
  table.Refit();
  EXPECT_EQ(table.capacity(), 16U);
  for (uint64_t i = 0; i < 10; ++i) EXPECT_EQ(table.Find(start(i))->requested(), Bytes(i));
  EXPECT_EQ(table.Find(start(10)), nullptr);
}

// Entries lie in the order of their slots, so neighbours in memory are a cluster.
TEST(BlockTable, EqualBlocksSideBySideMakeNoLongCluster) {
  for (const Bytes size : {Bytes(16'128), Bytes(52'992), KiB(64), Bytes(123'648)}) {
    BlockTable table;
    for (uint64_t i = 0; i < 1000; ++i) {
      if (table.full()) table.Refit();
      table.Insert(kBase + size * i, nullptr, kSettled, size, Label());
    }
    const BlockTable::Entry* next = nullptr;
    int length = 0;
    table.ForEach([&](const BlockTable::Entry& entry) {
      length = &entry == next ? length + 1 : 1;
      next = &entry + 1;
      EXPECT_LT(length, 16) << size.count();
    });
  }
}

}  // namespace
}  // namespace tarn
