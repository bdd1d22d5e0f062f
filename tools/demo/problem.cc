#include "tools/demo/problem.h"

#include <random>

namespace tarn::demo {

Problem MakeProblem() {
  using P = Problem;
  std::mt19937 engine(1);  // NOLINT(bugprone-random-generator-seed): every run is the same.
  const auto random = [&](int count) {
    std::uniform_real_distribution<float> uniform(-1, 1);
    std::vector<float> values(count);
    for (float& value : values) value = uniform(engine);
    return values;
  };
  Problem problem{
      .samples = random(P::kSamples * P::kFeatures),
      .weights = random(P::kFeatures),
      .targets = std::vector<float>(P::kSamples),
      .images = random(P::kImages * P::kChannels * P::kImageSide * P::kImageSide),
      .filters = random(P::kChannels * P::kChannels * P::kFilterSide * P::kFilterSide),
      .readout = random(P::kImageSide * P::kImageSide),
  };
  for (int row = 0; row < P::kSamples; ++row) {
    double target = 0;
    for (int column = 0; column < P::kFeatures; ++column) {
      // Features of one scale would be solved in ten iterations, and leave the rest no work.
      float& sample = problem.samples[row * P::kFeatures + column];
      sample *= 1 + 4.0F * static_cast<float>(column) / P::kFeatures;
      target += double{sample} * problem.weights[column];
    }
    problem.targets[row] = static_cast<float>(target);
  }
  return problem;
}

}  // namespace tarn::demo
