// Debug mode finds a program's own bugs.
#include <string>
#include <vector>

#include "tests/scenarios/scenario.h"

namespace tarn::test_support {
namespace {

void ExpectMentions(std::string_view text, const std::vector<std::string>& words) {
  for (const std::string& word : words)
    EXPECT_PRED_FORMAT2(testing::IsSubstring, word, std::string(text));
}

class Debug : public Scenario {
 protected:
  static Range Tagged(World& w, const char* tag, Bytes size, MaybeStream stream,
                      Pool* pool = nullptr) {
    const ScopeId scope = w.allocator().profiler().OpenScope(tag);
    const Range block = w.Allocate(size, stream, pool);
    TARN_EXPECT_OK(w.allocator().profiler().CloseScope(scope));
    return block;
  }
};
TARN_RUN_AT_EACH_PACE(Debug);

TEST_P(Debug, AStrayByteOnEitherSideIsReportedOnceWithTheTag) {
  enum Fate : uint8_t { kLives, kFreedInOrder, kFreed };
  for (const Fate fate : {kLives, kFreedInOrder, kFreed}) {
    for (const bool over : {true, false}) {
      World& w = Start({}, {.debug = DebugMode::kOn});
      const StreamHandle s = NewStream();
      const Range block = Tagged(w, "logits", Bytes(1000), s);
      w.sim().Store(block, 1, s);
      TARN_EXPECT_OK(w.allocator().CheckGuards());
      w.sim().Store({over ? block.end() : block.start - Bytes(1), Bytes(1)}, 1, s);
      if (fate != kLives) w.Free(block, fate == kFreed ? kHost : MaybeStream(s));
      const Status status = w.allocator().CheckGuards();
      EXPECT_EQ(status.code(), Code::kIllegalAddress);
      ExpectMentions(status.message(),
                     {over ? "overrun: byte 1000" : "underrun: byte -1", "logits"});
      TARN_EXPECT_OK(w.allocator().CheckGuards());
    }
  }
}

TEST_P(Debug, AnUndeclaredReaderSeesPoisonAndADeclaredOneDoesNot) {
  for (const bool declared : {false, true}) {
    World& w = Start({}, {.debug = DebugMode::kOn});
    const StreamHandle s = NewStream();
    const StreamHandle reader = NewStream();
    const Range block = w.Allocate(Bytes(1000), s);
    w.sim().Store(block, 1, s);
    w.Synchronize(s);
    w.Hold(reader);
    const auto seen = w.sim().Load(block, reader);
    if (declared) w.Record(block, reader);
    w.Free(block, s);
    w.Synchronize(s);
    w.Go(reader);
    w.Synchronize(reader);
    EXPECT_EQ(*seen, std::vector<uint8_t>(1000, declared ? 1 : 0xFF));
  }
}

TEST_P(Debug, LeaksAreListedByTagForDebugPoolsOnly) {
  World& w = Start();
  Pool* const pool = w.CreatePool({.debug = DebugMode::kOn});
  Tagged(w, "unwatched", MiB(1), kHost);
  w.Free(Tagged(w, "returned", MiB(1), kHost, pool), kHost);
  EXPECT_EQ(w.allocator().LeakReport(), "");
  Tagged(w, "weights", MiB(3), kHost, pool);
  Tagged(w, "cache", MiB(5), kHost, pool);
  const std::string report = w.allocator().LeakReport();
  ExpectMentions(report, {"weights", "cache"});
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "returned", report);
  EXPECT_PRED_FORMAT2(testing::IsNotSubstring, "unwatched", report);
}

}  // namespace
}  // namespace tarn::test_support
