// What the profiler keeps in a block's label.
#ifndef TARN_ALLOCATOR_PROFILE_LABEL_PARTS_H_
#define TARN_ALLOCATOR_PROFILE_LABEL_PARTS_H_

#include <cstdint>

#include "allocator/base/label.h"
#include "allocator/profile/catalog.h"

namespace tarn {

struct LabelParts {
  static constexpr int kSerialBits = 26;
  static constexpr uint64_t kSerialMask = (uint64_t{1} << kSerialBits) - 1;

  SiteId site{};
  // The low bits of the serial number of the innermost scope, and its thread's index, which is
  // zero outside any scope.
  uint64_t serial = 0;
  uint32_t thread = 0;

  static LabelParts Of(Label label) {
    const auto bits = static_cast<uint64_t>(label);
    return {static_cast<SiteId>(bits & ((1U << kSiteBits) - 1)), bits >> kSiteBits & kSerialMask,
            static_cast<uint32_t>(bits >> (kSiteBits + kSerialBits))};
  }
  Label Pack() const {
    return Label{(uint64_t{thread} << kSerialBits | (serial & kSerialMask)) << kSiteBits |
                 static_cast<uint64_t>(site)};
  }
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_LABEL_PARTS_H_
