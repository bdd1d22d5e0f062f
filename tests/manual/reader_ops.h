// What the manual's samples of the operators take to be the reader's own.
#ifndef TARN_TESTS_MANUAL_READER_OPS_H_
#define TARN_TESTS_MANUAL_READER_OPS_H_

#include <cstddef>
#include <vector>

#include "ops/nn/layers.h"
#include "tarn/ops/ops.hpp"

using tarn::ops::Activation;
using tarn::ops::nn::Value;

struct Batch {};

extern std::vector<float> pixels, filters;
extern tarn::ops::Tensor weights;
extern std::vector<size_t> sizes;
extern std::vector<Batch> batches;

tarn::ops::Tensor Backward(tarn::ops::Context& context, const Batch& batch, size_t layer);
void Update(tarn::ops::Context& context, const tarn::ops::Tensor& parameters);

#endif  // TARN_TESTS_MANUAL_READER_OPS_H_
