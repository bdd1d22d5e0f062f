#include "ops/core/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>
#include <span>
#include <string_view>

#include "ops/core/check.h"

namespace tarn::ops {

Shape::Shape(std::initializer_list<int> extents) {
  const auto refuse = [&](std::string_view fault) {
    Refuse("shape", fmt::format("[{}] has {}", fmt::join(std::span(extents), ", "), fault));
  };
  if (extents.size() > kMaxRank) refuse(fmt::format("more than {} axes", kMaxRank));
  for (const int extent : extents) {
    if (extent <= 0) refuse("an extent that is not positive");
    if (elements_ > INT_MAX / extent) refuse(fmt::format("more than {} elements", INT_MAX));
    elements_ *= extent;
    extents_[rank_++] = extent;
  }
}

std::string Shape::ToString() const {
  return fmt::format("[{}]", fmt::join(std::span(extents_).first(rank_), ", "));
}

}  // namespace tarn::ops
