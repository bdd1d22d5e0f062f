// Contents for simulated blocks, by which a test tells that they came back whole and unshifted.
#ifndef TARN_TESTS_SUPPORT_WORLD_MARKS_H_
#define TARN_TESTS_SUPPORT_WORLD_MARKS_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "tests/support/world/world.h"

namespace tarn::test_support {

// Fills the block with `value`, and every eighth of it starts with another byte.
inline void Mark(World& world, Range block, uint8_t value, StreamHandle stream) {
  world.sim().Store(block, value, stream);
  for (uint64_t part = 0; part < 8 && block.size >= Bytes(16); ++part) {
    world.sim().Store({block.start + block.size / 8 * part, Bytes(1)},
                      static_cast<uint8_t>(value + part + 1), stream);
  }
}

// Calls `sample(Address, bytes)` with some of what Mark wrote.
template <typename Sample>
void ForEachMark(Range block, uint8_t value, Sample sample) {
  sample(block.end() - Bytes(1), {value});
  for (uint64_t part = 0; part < 8 && block.size >= Bytes(16); ++part) {
    sample(block.start + block.size / 8 * part, {static_cast<uint8_t>(value + part + 1), value});
  }
}

// Whether samples of the block are as Mark left them. It waits for the stream.
inline bool IsMarked(World& world, Range block, uint8_t value, StreamHandle stream) {
  std::vector<std::pair<std::shared_ptr<const std::vector<uint8_t>>, std::vector<uint8_t>>> samples;
  ForEachMark(block, value, [&](Address start, const std::vector<uint8_t>& expected) {
    samples.emplace_back(world.sim().Load({start, Bytes(expected.size())}, stream), expected);
  });
  world.Synchronize(stream);
  return std::ranges::all_of(samples, [](const auto& each) { return *each.first == each.second; });
}

// The same for a paused block's host copy. One that overflowed is not paused, and passes.
inline bool IsMarkedWhilePaused(World& world, Range block, uint8_t value) {
  bool is_marked = true;
  ForEachMark(block, value, [&](Address start, const std::vector<uint8_t>& expected) {
    std::vector<uint8_t> bytes(expected.size());
    const Result<bool> read =
        world.allocator().ReadPaused({start, Bytes(bytes.size())}, bytes.data());
    is_marked &=
        read.ok() && (*read ? bytes == expected : world.allocator().Find(start).is_on_host);
  });
  return is_marked;
}

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SUPPORT_WORLD_MARKS_H_
