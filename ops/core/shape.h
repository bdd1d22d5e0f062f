// The extents of a tensor.
#ifndef TARN_OPS_CORE_SHAPE_H_
#define TARN_OPS_CORE_SHAPE_H_

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string>

namespace tarn::ops {

// Outermost first. The default has rank 0 and one element.
class Shape {
 public:
  static constexpr size_t kMaxRank = 4;

  Shape() = default;
  // Throws unless every extent is positive and the element count fits an int, in which cuBLAS and
  // cuDNN count.
  Shape(std::initializer_list<int> extents);

  size_t rank() const { return rank_; }
  int elements() const { return elements_; }
  // Requires axis < rank().
  int operator[](size_t axis) const { return extents_[axis]; }
  bool operator==(const Shape&) const = default;

  // As "[8, 3, 224, 224]".
  std::string ToString() const;

 private:
  std::array<int, kMaxRank> extents_{};
  size_t rank_ = 0;
  int elements_ = 1;
};

}  // namespace tarn::ops

#endif  // TARN_OPS_CORE_SHAPE_H_
