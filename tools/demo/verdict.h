// Whether the demo's answers are right.
#ifndef TARN_TOOLS_DEMO_VERDICT_H_
#define TARN_TOOLS_DEMO_VERDICT_H_

#include <span>

namespace tarn::demo {

// |values - reference| / |reference|. It is infinite wherever that is not a number: if the sizes
// differ, a value is NaN, or the reference is zero.
double RelativeError(std::span<const float> values, std::span<const float> reference);

// Relative errors, each the worst over every pass of one allocator.
struct Errors {
  // Float32 reaches about 1e-6 here. One block that was not zeroed gives 1e-2 in the scores.
  static constexpr double kTolerance = 1e-4;

  double from_truth = 0;      // Of the weights, from the known ones.
  double from_reference = 0;  // Of the weights or the scores, from those that cudaMalloc gave.

  bool converged() const { return from_truth <= kTolerance; }
  bool agreed() const { return from_reference <= kTolerance; }
};

}  // namespace tarn::demo

#endif  // TARN_TOOLS_DEMO_VERDICT_H_
