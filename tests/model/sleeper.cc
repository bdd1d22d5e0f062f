#include "tests/model/sleeper.h"

#include <utility>

#include "tests/support/world/marks.h"

namespace tarn::test_support {

Sleeper::Sleeper(World& world, const Stage& stage, Dice& dice)
    : world_(world), stage_(stage), dice_(dice) {
  if (!stage.pausing) return;
  pool_ = world.CreatePool(*stage.pausing, stage.device);
  stream_ = world.NewStream(StreamKind::kNonBlocking);
  capturing_ = world.NewStream(StreamKind::kNonBlocking);
}

void Sleeper::Step() {
  const uint64_t roll = dice_.Below(20);
  if (roll < 7) return Allocate();
  if (roll < 12) return Free();
  if (roll < 14) return Pause();
  if (is_paused_ || roll < 15) return Resume();
  if (roll < 17 && stage_.shared_pool != nullptr) return ReplaceGraph();
  if (graph_ != GraphHandle()) world_.Launch(graph_, stream_);
}

void Sleeper::DestroyEverything() {
  if (pool_ == nullptr) return;
  DestroyGraph();
  while (!blocks_.empty()) Free();
}

void Sleeper::Allocate() {
  const Bytes size(1 + dice_.Below(dice_.OneIn(3) ? 4096 : stage_.room.count() / 16));
  const Contents contents = dice_.OneIn(8) ? Contents::kZero : Contents::kAny;
  const Result<Range> range = world_.TryAllocate(size, stream_, pool_, contents);
  if (is_paused_ && range.status().code() == Code::kNotPermitted) return;
  if (!range.ok()) return ExpectFairRefusal(stage_, range.status());
  EXPECT_FALSE(is_paused_) << "A paused pool gave a block";
  blocks_.push_back({*range, static_cast<uint8_t>(dice_.Below(128))});
  Mark(world_, *range, blocks_.back().value, stream_);
}

void Sleeper::Free() {
  if (blocks_.empty()) return;
  std::swap(blocks_[dice_.Below(blocks_.size())], blocks_.back());
  const Range block = blocks_.back().range;
  blocks_.pop_back();
  const uint64_t roll = dice_.Below(8);
  if (roll == 0) return world_.Drop(block);
  if (roll == 1) return world_.FreeToOwner(block);
  world_.Free(block, roll == 2 ? kHost : MaybeStream(stream_));
}

void Sleeper::Pause() {
  const PauseMode mode = dice_.OneIn(4) ? PauseMode::kDrop : PauseMode::kKeep;
  const Status status = world_.Pause(pool_, mode);
  if (status.ok()) {
    if (!std::exchange(is_paused_, true)) mode_ = mode;
    return;
  }
  if (stage_.shared_pool == nullptr || status.code() != Code::kCaptureUnsupported) {
    ExpectFairRefusal(stage_, status);
  }
  ExpectContents();
}

void Sleeper::Resume() {
  if (is_paused_ && mode_ == PauseMode::kKeep) {
    for (const Block& block : blocks_) {
      EXPECT_TRUE(IsMarkedWhilePaused(world_, block.range, block.value))
          << "The copy of the block at " << block.range.start.pointer() << " is wrong";
    }
  }
  const Status status = world_.Resume(pool_);
  if (!status.ok()) return ExpectFairRefusal(stage_, status);
  if (std::exchange(is_paused_, false) && mode_ == PauseMode::kDrop) {
    for (const Block& block : blocks_) Mark(world_, block.range, block.value, stream_);
  }
  ExpectContents();
}

// The graph writes a temporary, which must be nobody else's after any number of pauses.
void Sleeper::ReplaceGraph() {
  DestroyGraph();
  world_.allocator().WillCapture();
  world_.BeginCapture(capturing_);
  world_.UsePoolInCapture(capturing_, pool_);
  const Result<Range> temporary =
      world_.TryAllocate(Bytes(1 + dice_.Below(stage_.room.count() / 32)), capturing_, pool_);
  if (temporary.ok()) {
    world_.sim().Store(*temporary, 0xEE, capturing_);
    world_.Free(*temporary, capturing_);
  } else {
    ExpectFairRefusal(stage_, temporary.status());
  }
  graph_ = world_.EndCapture(capturing_);
  TARN_EXPECT_OK(world_.allocator().DidCapture());
}

void Sleeper::DestroyGraph() {
  if (graph_ != GraphHandle()) world_.DestroyGraph(std::exchange(graph_, {}));
}

void Sleeper::ExpectContents() {
  for (const Block& block : blocks_) {
    EXPECT_TRUE(IsMarked(world_, block.range, block.value, stream_))
        << "The block at " << block.range.start.pointer() << " has lost its contents";
  }
}

}  // namespace tarn::test_support
