// The demo's inputs, made on the host from a fixed seed.
#ifndef TARN_TOOLS_DEMO_PROBLEM_H_
#define TARN_TOOLS_DEMO_PROBLEM_H_

#include <vector>

namespace tarn::demo {

struct Problem {
  // One pass of the demo. The regression needs about this many to reach float32's precision.
  static constexpr int kIterations = 40;

  static constexpr int kSamples = 8192;
  static constexpr int kFeatures = 512;

  static constexpr int kImages = 8;
  static constexpr int kChannels = 64;  // Both of the images and of their feature maps.
  static constexpr int kImageSide = 56;
  static constexpr int kFilterSide = 3;

  std::vector<float> samples;  // [kSamples, kFeatures]
  std::vector<float> weights;  // [kFeatures]: what the regression should find.
  std::vector<float> targets;  // [kSamples] = samples * weights

  std::vector<float> images;   // [kImages, kChannels, kImageSide, kImageSide]
  std::vector<float> filters;  // [kChannels, kChannels, kFilterSide, kFilterSide]
  std::vector<float> readout;  // [kImageSide * kImageSide]: turns a feature map into a score.
};

Problem MakeProblem();

}  // namespace tarn::demo

#endif  // TARN_TOOLS_DEMO_PROBLEM_H_
