// The models and their weights, without a GPU.
#include "ops/models/models.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ops/nn/state_dict.h"
#include "tests/ops/refusal.h"

namespace tarn::ops {
namespace {

nn::Network Usual(const std::string& name) {
  const nn::Architecture& architecture = nn::ArchitectureNamed(name);
  return architecture.Build(architecture.usual_image(), architecture.classes);
}

TEST(Models, HaveAsManyParametersAsTheirOriginals) {
  const auto learned = [](const nn::Network& network) {
    int count = 0;
    for (const size_t i : network.GradientOrder())
      count += network.parameters()[i].shape.elements();
    return count;
  };
  EXPECT_EQ(learned(Usual("resnet50")), 25'557'032);
  EXPECT_EQ(learned(Usual("googlenet")), 6'624'904);
  EXPECT_EQ(learned(Usual("lenet")), 431'080);
}

TEST(Models, RefuseWeightsThatAreNotTheirs) {
  const nn::Network network = Usual("lenet");
  Safetensors state = nn::RandomState(network, 1);
  EXPECT_NE(state.tensors, nn::RandomState(network, 2).tensors);
  const auto message = [&] { return MessageOf([&] { nn::CheckState(network, state, "file"); }); };
  state.tensors["bn.num_batches_tracked"] = state.tensors["aux1.fc.bias"] = {};
  EXPECT_EQ(message(), "nothing was thrown");
  state.tensors["module.fc.bias"] = {};
  EXPECT_EQ(message(), "file: the model has no 'module.fc.bias'");
  const std::string not_floats = "file: 'fc.bias' must hold finite floating-point numbers";
  state.tensors["fc.bias"] = nn::Stored({10}, std::vector<float>(10, NAN));
  EXPECT_EQ(message(), not_floats);
  state.tensors["fc.bias"] =
      StoredTensor::FromFloats({10}, std::vector<float>(10), StoredType::kI8);
  EXPECT_EQ(message(), not_floats);
  state.tensors["fc.bias"].shape = {5, 2};
  EXPECT_EQ(message(), "file: 'fc.bias' is [5, 2], but the model's is [10]");
  state.tensors.erase("fc.bias");
  EXPECT_EQ(message(), "file: it lacks the model's 'fc.bias', though it has 'module.fc.bias'");
}

}  // namespace
}  // namespace tarn::ops
