#include "tests/model/actor.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace tarn::test_support {
namespace {

constexpr size_t kDefaultStreams = 2;

thread_local bool stubborn = false;

}  // namespace

Actor::Actor(World& world, Stage& stage, uint64_t seed)
    : world_(world),
      stage_(stage),
      dice_(seed),
      graphs_(world, stage, dice_),
      sleeper_(world, stage, dice_),
      streams_{kLegacyStream, kPerThreadStream} {
  for (uint64_t more = 1 + dice_.Below(5); more > 0; --more) streams_.push_back(NewStream());
  favourite_ = AnyStream();
}

bool Actor::Stubborn() { return stubborn; }

void Actor::Step() {
  if (dice_.OneIn(200)) wanted_blocks_ = size_t{1} << dice_.Below(7);
  if (dice_.OneIn(8)) favourite_ = AnyStream();

  if (stage_.failures && dice_.OneIn(20)) {
    world_.FailNth(1 + dice_.Below(30), dice_.OneIn(2) ? kInjected : Code::kOutOfMemory);
  }
  if (stage_.pausing && dice_.OneIn(6)) return sleeper_.Step();
  if (stage_.shared_pool != nullptr && dice_.OneIn(graphs_.capturing() ? 2 : 8))
    return WorkOnGraphs();

  const uint64_t roll = dice_.Below(200);
  if (roll < 110) return dice_.Below(2 * wanted_blocks_) >= blocks_.size() ? Allocate() : FreeAny();
  if (roll < 150) return Use();
  if (roll < 180) return Progress();
  if (roll < 186) return Stall();
  if (roll < 191) return ReplaceStream();
  if (roll < 195) return Pass();
  if (roll < 199) return Receive();
  Trim();
}

void Actor::FreeEverything() {
  graphs_.DestroyEverything();
  sleeper_.DestroyEverything();
  do {
    while (!blocks_.empty()) FreeAny();
    Receive();
  } while (!blocks_.empty());
  for (const StreamHandle stream : streams_) AwaitDropped(stream);
}

void Actor::Allocate() {
  Block block;
  if (!dice_.OneIn(12)) block.origin = favourite_;
  if (dice_.OneIn(8)) block.pool = stage_.side_pool;
  if (stage_.host_pool != nullptr && dice_.OneIn(5)) block.pool = stage_.host_pool;
  const Bytes size = AnySize();
  const Contents contents = dice_.OneIn(8) ? Contents::kZero : Contents::kAny;

  if (block.origin) AwaitDropped(*block.origin);

  // Zeroing without a stream waits for its memset, which has no time-out.
  stubborn = stage_.times_out && stage_.mapped_only && block.origin && dice_.OneIn(4);
  const Result<Range> range = world_.TryAllocate(size, block.origin, block.pool, contents);
  const bool may_time_out = std::exchange(stubborn, false);
  if (!range.ok()) {
    ExpectFairRefusal(stage_, range.status());
    EXPECT_FALSE(block.pool == nullptr && !may_time_out && MustFit(size))
        << "There was room: " << range.status().message();
    return;
  }
  block.range = *range;
  if (block.origin) {
    block.users.insert(*block.origin);
    if (!dice_.OneIn(4)) world_.Use(block.range, *block.origin);
  }
  blocks_.push_back(std::move(block));
}

void Actor::Use() {
  if (blocks_.empty()) return;
  Block& block = blocks_[dice_.Below(blocks_.size())];
  const StreamHandle stream = dice_.OneIn(2) ? block.origin.value_or(favourite_) : AnyStream();
  if (block.origin) world_.Order(*block.origin, stream);

  enum : uint8_t { kBefore, kAfter, kNever };
  const uint64_t declare = dice_.Below(kNever + 2);
  const Bytes inside(dice_.OneIn(2) ? 0 : dice_.Below(block.range.size.count()));
  if (declare == kBefore) world_.Record(block.range, stream, inside);
  world_.Use(block.range, stream);
  if (declare == kAfter) world_.Record(block.range, stream, inside);
  block.users.insert(stream);
  if (declare < kNever) block.declared.insert(stream);
}

void Actor::FreeAny() {
  if (blocks_.empty()) return;
  // Most blocks die young.
  const Block block = Take(dice_.OneIn(2) ? blocks_.size() - 1 : dice_.Below(blocks_.size()));
  MaybeStream stream = dice_.OneIn(4) ? AnyStream() : block.origin.value_or(favourite_);
  if (dice_.OneIn(25)) stream = kHost;
  if (!block.passed && dice_.OneIn(16)) return FreeToOwner(block);
  // Other actors allocate on the legacy stream too, as those of one thread do on its per-thread
  // stream, and would not wait first.
  const bool is_shared = block.origin == kPerThreadStream && stage_.shares_thread;
  if (!block.passed && block.origin != kLegacyStream && dice_.OneIn(6) && !is_shared) {
    return Drop(block);
  }
  Free(block, stream);
}

void Actor::ReplaceStream() {
  StreamHandle& stream = streams_[kDefaultStreams + dice_.Below(streams_.size() - kDefaultStreams)];
  Vacate(stream);
  world_.DestroyStream(stream);
  favourite_ = stream = NewStream();
}

void Actor::Pass() {
  if (blocks_.empty() || stage_.sole_actor) return;
  const size_t index = dice_.Below(blocks_.size());
  if (!blocks_[index].declared.empty()) return;  // This actor may destroy those streams.
  const Block block = Take(index);
  for (const StreamHandle user : block.users) world_.Order(user, kLegacyStream);
  const Guard guard(stage_.mutex);
  stage_.passed.push_back(block.range);
}

void Actor::Receive() {
  const Guard guard(stage_.mutex);
  for (const Range range : std::exchange(stage_.passed, {})) {
    blocks_.push_back(
        {.range = range, .origin = kLegacyStream, .users = {kLegacyStream}, .passed = true});
  }
}

void Actor::Stall() { world_.Hold(AnyStream()); }

void Actor::Progress() {
  const StreamHandle stream = AnyStream();
  const uint64_t roll = dice_.Below(20);
  if (roll < 6) {
    world_.Go(stream);
  } else if (roll < 12) {
    world_.Note("finish one piece", stream);
    world_.sim().Step(world_.sim().IdOf(stream));
  } else if (roll < 18) {
    world_.Note("finish what is not held", stream);
    world_.sim().Finish(stream);
  } else if (roll < 19) {
    world_.Note("finish all that is not held");
    world_.sim().FinishAll();
  } else {
    world_.Synchronize(stream);
  }
}

void Actor::Trim() {
  const Bytes keep(dice_.OneIn(2) ? 0 : dice_.Below(stage_.room.count()));
  stubborn = stage_.times_out && stage_.mapped_only && dice_.OneIn(2);
  world_.Trim(keep, dice_.OneIn(4) ? stage_.side_pool : nullptr);
  stubborn = false;
}

void Actor::WorkOnGraphs() {
  if (graphs_.capturing() || !dice_.OneIn(5)) return graphs_.Step(AnyStream());
  Range doomed;
  if (!blocks_.empty() && blocks_.back().declared.empty() && dice_.OneIn(2)) {
    const Block block = Take(blocks_.size() - 1);
    for (const StreamHandle user : block.users) world_.Order(user, graphs_.origin());
    doomed = block.range;
  }
  graphs_.Begin(doomed);
}

void Actor::Free(const Block& block, MaybeStream stream) {
  if (stream) {
    for (const StreamHandle user : block.users) {
      if (!block.declared.contains(user)) world_.Order(user, *stream);
    }
  }
  world_.Free(block.range, stream);
}

void Actor::FreeToOwner(const Block& block) {
  for (const StreamHandle user : block.users) {
    if (block.origin && !block.declared.contains(user)) world_.Order(user, *block.origin);
  }
  world_.FreeToOwner(block.range);
}

void Actor::Drop(const Block& block) {
  for (const StreamHandle user : block.users) {
    if (block.declared.contains(user)) continue;
    if (block.pool != nullptr && block.pool == stage_.host_pool) {
      world_.Record(block.range, user);
    } else if (block.origin) {
      users_of_dropped_[*block.origin].insert(user);
    }
  }
  world_.Drop(block.range);
}

void Actor::AwaitDropped(StreamHandle owner) {
  for (const StreamHandle user : std::exchange(users_of_dropped_[owner], {}))
    world_.Order(user, owner);
}

void Actor::Vacate(StreamHandle stream) {
  for (const auto& [owner, users] : users_of_dropped_) {
    if (owner == stream || users.contains(stream)) AwaitDropped(owner);
  }
  StreamHandle heir = AnyStream();
  if (heir == stream) heir = kLegacyStream;
  bool bequeathed = false;
  for (size_t i = blocks_.size(); i-- > 0;) {
    Block& block = blocks_[i];
    if (block.declared.contains(stream)) {
      Free(Take(i), AnyStream());
    } else if (block.users.erase(stream) > 0) {
      if (!std::exchange(bequeathed, true)) world_.Order(stream, heir);
      block.users.insert(heir);
      if (block.origin == stream) {
        block.origin = heir;
        block.passed = true;
      }
    }
  }
}

// A live block can pin the rest of a page at each of its ends, and no page should be larger than
// a 64th of the memory that the pool may use.
bool Actor::MustFit(Bytes size) const {
  if (!stage_.sole_actor || !stage_.mapped_only || stage_.failures || stage_.shared_pool != nullptr)
    return false;
  const Bytes ends = std::max(MiB(2), stage_.room / 64) * 2;
  Bytes needed = size + ends;
  for (const Block& block : blocks_) {
    if (block.pool == nullptr) needed += block.range.size + ends;
  }
  return needed <= stage_.room;
}

Bytes Actor::AnySize() {
  const Bytes most = stage_.room / 4;
  switch (dice_.Below(4)) {
    case 0:
      return Bytes(1 + dice_.Below(most.count()));
    case 1:
      return MiB(2) * (1 + dice_.Below(most.count() / MiB(2).count() / 4));
    default:
      return Bytes(1 + dice_.Below(uint64_t{1} << dice_.Below(std::bit_width(most.count()))));
  }
}

StreamHandle Actor::NewStream() {
  const StreamHandle stream =
      world_.NewStream(dice_.OneIn(3) ? StreamKind::kBlocking : StreamKind::kNonBlocking);
  if (dice_.OneIn(3)) world_.Promise(stream);
  return stream;
}

Actor::Block Actor::Take(size_t index) {
  std::swap(blocks_[index], blocks_.back());
  Block block = std::move(blocks_.back());
  blocks_.pop_back();
  return block;
}

}  // namespace tarn::test_support
