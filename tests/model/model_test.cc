// Random programs, checked against the simulated device's oracle and a model of the counters.
//
// TARN_MODEL_OPS sets the number of operations in each test, and TARN_MODEL_SEED the first seed:
//   ./bazelw test //tests/model:model_test --test_env=TARN_MODEL_OPS=1000000 --test_timeout=3600
// A seed repeats exactly on one thread, and lasts 2,000 operations: so processes that run side by
// side take first seeds at least TARN_MODEL_OPS / 2,000 apart.
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <deque>
#include <functional>
#include <latch>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tests/model/actor.h"

namespace tarn::test_support {
namespace {

#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr uint64_t kDefaultOps = 8'000;
#else
constexpr uint64_t kDefaultOps = 80'000;
#endif
constexpr uint64_t kOpsPerSeed = 2'000;

uint64_t Setting(const char* variable, uint64_t otherwise) {
  const char* const text = std::getenv(variable);
  return text == nullptr ? otherwise : std::stoull(text);
}

// The machine and the options of one seed.
struct Script {
  explicit Script(Dice& dice) {
    room = MiB(64) * (uint64_t{1} << (2 * dice.Below(4)));
    config.devices = dice.OneIn(3) ? 2 : 1;
    config.progress = dice.OneIn(2) ? Progress::kManual : Progress::kLagging;
    config.lag = dice.Below(20);
    options.timeout = std::chrono::milliseconds(5);
    if (dice.OneIn(2)) options.free = FreePolicy::kDefer;
    if (dice.OneIn(8)) options.zero = dice.OneIn(2) ? ZeroPolicy::kAlways : ZeroPolicy::kAtFree;
    if (dice.OneIn(8)) options.moves = MovePolicy::kOff;
    if (dice.OneIn(4)) options.peak = PeakPolicy::kExact;
    if (dice.OneIn(2)) options.crowd = 0;
    // A third of the seeds keep to the basics, for which the actors know what must fit.
    if (!dice.OneIn(3)) {
      graphs = !dice.OneIn(3);
      pinned = dice.OneIn(3);
      failures = dice.OneIn(3);
      config.can_map = !dice.OneIn(10);
      if (dice.OneIn(4)) options.backing = dice.OneIn(3) ? Backing::kSeparate : Backing::kPlain;
      if (dice.OneIn(8)) options.backing = Backing::kWhole;
      if (dice.OneIn(8)) options.debug = DebugMode::kOn;
    }
    // Only then do streams wait on the device.
    if (dice.OneIn(2)) options.timeout = Duration::max();
    options.host_limit = room / 2;
    side_options = options;
    side_options.limit = room / 4;

    const uint64_t bound = dice.Below(5);
    if (bound < 2) options.limit = room;
    if (bound >= 2 && bound < 4) config.capacity = room + side_options.limit;
    if (config.can_map && dice.OneIn(2)) {
      pausing = side_options;
      pausing->backing = Backing::kMapped;
      config.capacity += pausing->limit;
    }
    if (dice.OneIn(3)) {
      options.overflow = side_options.overflow = dice.OneIn(2) ? room / 2 : room * 2;
      if (pausing) pausing->overflow = options.overflow;
      config.can_map_host = !dice.OneIn(4);
      if (dice.OneIn(3)) side_options.place = dice.OneIn(3) ? Place::kOverflow : Place::kHost;
    }
  }

  bool MappedOnly() const {
    return config.can_map && config.can_map_host && !pinned && options.backing == Backing::kAuto &&
           options.debug == DebugMode::kOff;
  }

  bool graphs = false;
  bool pinned = false;
  bool failures = false;
  Bytes room;
  SimConfig config;
  Options options;
  Options side_options;
  std::optional<Options> pausing;
};

// One seed's world and actors.
class Play {
 public:
  Play(uint64_t seed, int actors)
      : dice_(seed),
        script_(dice_),
        world_(script_.config, script_.options, "TARN_MODEL_SEED=" + std::to_string(seed)) {
    // Holds end a few polls into a wait, so that the allocator sees both answers.
    world_.sim().calls().OnWait([this] {
      if (!Actor::Stubborn() && ++polls_ % 3 == 0) world_.sim().GoAll();
    });
    for (int device = 0; device < script_.config.devices; ++device) {
      Stage& stage = stages_.emplace_back();
      stage.device = DeviceId{device};
      stage.room = script_.room;
      stage.side_pool = world_.CreatePool(script_.side_options, stage.device);
      if (script_.graphs) {
        Options shared = script_.side_options;
        shared.graphs = GraphPolicy::kShared;
        stage.shared_pool = world_.CreatePool(shared, stage.device);
      }
      world_.sim().SetDevice(stage.device);
      if (script_.pinned) stage.host_pool = world_.HostPool();
      stage.announce = actors > 2;
      stage.shares_thread = actors == 2 && script_.config.devices == 1;
      stage.failures = script_.failures;
      stage.pausing = script_.pausing;
      stage.mapped_only = script_.MappedOnly();
      stage.times_out = script_.options.timeout != Duration::max();
      stage.sole_actor = actors <= script_.config.devices;
    }
    for (int i = 0; i < actors; ++i) actors_.emplace_back(world_, Enter(i), dice_.Next());
  }

  World& world() { return world_; }

  Actor& Cue(size_t index) {
    Enter(index);
    return actors_[index];
  }

  // Whatever has happened, all memory must be usable as one block, and must all go back.
  void Finale() {
    world_.CancelFailure();
    world_.CheckEvery(1);
    for (size_t i = 0; i < actors_.size(); ++i) Cue(i).FreeEverything();
    if (script_.graphs) {  // The allocator does not wait for the launches of destroyed graphs.
      world_.sim().GoAll();
      world_.sim().FinishAll();
    }
    for (size_t i = 0; i < actors_.size() && script_.pausing; ++i) {
      TARN_EXPECT_OK(world_.DestroyPool(Cue(i).pool_to_pause()));
    }
    const Bytes guards = script_.options.debug == DebugMode::kOn ? MiB(2) : Bytes();
    for (size_t i = 0; i < stages_.size(); ++i) {
      Enter(i);
      world_.Cycle(script_.room - guards, kLegacyStream);
    }
    world_.Trim();
    for (const Stage& stage : stages_) EXPECT_EQ(world_.sim().Used(stage.device), Bytes());
    EXPECT_EQ(world_.sim().HostUsed(), Bytes());
    TARN_EXPECT_OK(world_.allocator().CheckGuards());
  }

 private:
  Stage& Enter(size_t index) {
    Stage& stage = stages_[index % stages_.size()];
    world_.sim().SetDevice(stage.device);
    return stage;
  }

  Dice dice_;
  const Script script_;
  std::atomic<uint64_t> polls_{0};
  World world_;
  std::deque<Stage> stages_;
  std::deque<Actor> actors_;
};

void ForEachSeed(const std::function<void(uint64_t)>& run) {
  const uint64_t first = Setting("TARN_MODEL_SEED", 1);
  const uint64_t seeds = (Setting("TARN_MODEL_OPS", kDefaultOps) + kOpsPerSeed - 1) / kOpsPerSeed;
  for (uint64_t seed = first; seed < first + seeds && !testing::Test::HasFailure(); ++seed) {
    run(seed);
  }
}

TEST(Model, OneThread) {
  ForEachSeed([](uint64_t seed) {
    const int actors = seed % 3 == 0 ? 2 : 1;
    Play play(seed, actors);
    // Reading statistics may itself tidy the pool, so some seeds go long without.
    play.world().CheckEvery(seed % 2 == 0 ? 1 : 100);
    for (uint64_t op = 0; op < kOpsPerSeed && !testing::Test::HasFailure(); ++op) {
      play.Cue(op / 16 % actors).Step();
    }
    play.Finale();
  });
}

TEST(Model, SeveralThreads) {
  constexpr int kThreads = 4;
  constexpr uint64_t kRounds = 2;
  ForEachSeed([](uint64_t seed) {
    Play play(seed, kThreads);
    play.world().CheckEvery(0);
    // On few cores, threads would otherwise seldom change places in the middle of a call.
    for (const DriverCall call :
         {DriverCall::kRecordEvent, DriverCall::kRecordContextEvent, DriverCall::kQueryEvent,
          DriverCall::kGrantAccess, DriverCall::kUnmap}) {
      play.world().sim().calls().Before(call, [] {
        thread_local uint64_t calls = 0;
        if (++calls % 16 == 0) std::this_thread::yield();
      });
    }
    for (uint64_t round = 0; round < kRounds; ++round) {
      std::vector<std::jthread> threads;
      std::latch ready(kThreads);
      while (threads.size() < kThreads) {
        threads.emplace_back([&, index = threads.size()] {
          Actor& actor = play.Cue(index);
          ready.arrive_and_wait();
          for (uint64_t op = 0; op < kOpsPerSeed / kRounds / kThreads; ++op) actor.Step();
          actor.LeaveThread();
        });
      }
      threads.clear();
      play.world().Check();
    }
    play.Finale();
  });
}

}  // namespace
}  // namespace tarn::test_support
