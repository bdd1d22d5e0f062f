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

// Whether samples of the block are as Mark left them. It waits for the stream.
inline bool IsMarked(World& world, Range block, uint8_t value, StreamHandle stream) {
  std::vector<std::pair<std::shared_ptr<const std::vector<uint8_t>>, std::vector<uint8_t>>> samples;
  const auto sample = [&](Address start, const std::vector<uint8_t>& expected) {
    samples.emplace_back(world.sim().Load({start, Bytes(expected.size())}, stream), expected);
  };
  sample(block.end() - Bytes(1), {value});
  for (uint64_t part = 0; part < 8 && block.size >= Bytes(16); ++part) {
    sample(block.start + block.size / 8 * part, {static_cast<uint8_t>(value + part + 1), value});
  }
  world.Synchronize(stream);
  return std::ranges::all_of(samples, [](const auto& each) { return *each.first == each.second; });
}

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SUPPORT_WORLD_MARKS_H_
