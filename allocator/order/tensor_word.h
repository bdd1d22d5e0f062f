// What Tarn keeps in the word of a block that is a framework's tensor.
#ifndef TARN_ALLOCATOR_ORDER_TENSOR_WORD_H_
#define TARN_ALLOCATOR_ORDER_TENSOR_WORD_H_

#include <cstdint>

#include "allocator/heap/block.h"
#include "allocator/profile/tensor.h"

namespace tarn {

struct TensorWord {
  // No other block's word has the first of these.
  static constexpr Word kMark{uint64_t{1} << 63};
  static constexpr Word kIsPaused{uint64_t{1} << 62};
  static constexpr Word kHasNote{uint64_t{1} << 61};
  static constexpr Word kHoldsForeign{uint64_t{1} << 60};

  static TensorWord Of(Word word) {
    const auto bits = static_cast<uint64_t>(word);
    return {static_cast<SiteId>(bits), Bytes((bits >> 32) % kAlignment.count()),
            HasMark(word, kIsPaused), HasMark(word, kHasNote), HasMark(word, kHoldsForeign)};
  }
  Word Pack() const {
    const auto bit = [](Word mark, bool is_set) {
      return is_set ? static_cast<uint64_t>(mark) : 0;
    };
    return Word{bit(kMark, true) | bit(kIsPaused, is_paused) | bit(kHasNote, has_note) |
                bit(kHoldsForeign, holds_foreign) | padding.count() << 32 |
                static_cast<uint64_t>(site)};
  }

  SiteId site{};
  Bytes padding;           // That rounding added to the request. It is less than kAlignment.
  bool is_paused = false;  // The counts then leave it out.
  bool has_note = false;
  bool holds_foreign = false;  // A foreign tensor has been placed at its start.
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_ORDER_TENSOR_WORD_H_
