#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <optional>
#include <utility>

#include "ops/core/check.h"
#include "ops/nn/state_dict.h"
#include "tools/train/classify.h"
#include "tools/train/commands.h"
#include "tools/train/inputs.h"
#include "tools/train/progress.h"
#include "tools/train/sampler.h"
#include "tools/train/setup.h"
#include "tools/train/steady_state.h"
#include "tools/train/trainer.h"

namespace tarn::train {
namespace {

// Empty if this rank saves nothing.
std::string SavePath(std::string path, int rank) {
  size_t mark = path.find("%r");
  if (mark == std::string::npos && rank != 0) return "";
  for (; mark != std::string::npos; mark = path.find("%r", mark)) {
    path.replace(mark, 2, std::to_string(rank));
  }
  return path;
}

void CheckRanks(const Settings& settings, const Inputs& inputs, int ranks) {
  if (inputs.training_set && int64_t{settings.batch} * ranks > inputs.training_set->count) {
    ops::Refuse("--batch",
                fmt::format("a step takes {} images, and the training set has {}",
                            int64_t{settings.batch} * ranks, inputs.training_set->count));
  }
  const ops::ExchangeMode mode = settings.team.exchange.mode;
  const bool sparse = mode == ops::ExchangeMode::kThreshold || mode == ops::ExchangeMode::kTopK;
  if (ranks > 1 && sparse && NeedsLossScale(settings)) {
    ops::Refuse("--comm", "a sparse mode's remainder cannot follow fp16's loss scale; use bf16");
  }
  if (ranks > 1 && settings.team.exchange.top_fraction == 0) {
    ops::Refuse("--top-fraction", "it must be over 0");
  }
}

float LearningRate(const Settings& settings, double share_done) {
  if (settings.schedule == Schedule::kConstant) return settings.sgd.learning_rate;
  return settings.sgd.learning_rate * (1 + std::cos(std::numbers::pi * share_done)) / 2;
}

void RunSteps(const Settings& settings, const Inputs& inputs, const ops::Ranks& ranks,
              ops::Context& context, Trainer& trainer) {
  const std::optional<ops::LabelledImages>& set = inputs.training_set;
  Sampler sampler(set ? set->count : 0, settings.batch, ranks, settings.seed);
  int64_t steps = set ? settings.epochs * sampler.steps_per_epoch() : Settings::kSyntheticSteps;
  if (settings.steps) steps = *settings.steps;
  const Batch synthetic =
      set ? Batch()
          : RandomBatch(context, inputs.network.image().With(0, settings.batch),
                        FormatOf(settings).layout, inputs.classes, settings.seed + 1 + ranks.rank);

  const int64_t images = int64_t{settings.batch} * ranks.size;
  SteadyState steady(context, settings.allocator);
  Progress progress(steps, images);
  std::optional<Trainer::Outcome> running;
  // The host reads each step's loss while the device runs the next, and so stays one step ahead.
  for (int64_t step = 0; step <= steps; ++step) {
    const std::optional<Trainer::Outcome> earlier = std::exchange(running, std::nullopt);
    if (step < steps) {
      running = trainer.Step(set ? GatherBatch(context, *set, sampler.Next()) : synthetic,
                             LearningRate(settings, static_cast<double>(step) / steps));
      steady.EndStep();
    }
    if (!earlier) continue;
    const float loss = trainer.Await(*earlier);
    if (!std::isfinite(loss)) {
      throw Error(cudaErrorUnknown,
                  fmt::format("the loss is {} in step {}; try a lower --lr", loss, step));
    }
    if (ranks.rank == 0) progress.Show(step, loss);
  }
  if (ranks.rank != 0) return;
  fmt::print("{}", steady.Summary(images));
  if (trainer.skipped_steps() > 0) {
    fmt::print("Steps skipped because fp16 overflowed: {}\n", trainer.skipped_steps());
  }
}

void Test(ops::nn::Model& model, const Inputs& inputs, int batch) {
  std::vector<float> logits;
  for (int i = 0; i < BatchesIn(*inputs.test_set, batch); ++i) {
    const std::vector<float> more = Classify(model, *inputs.test_set, batch, i).Get();
    logits.insert(logits.end(), more.begin(), more.end());
  }
  fmt::print("{}\n", Accuracy(*inputs.test_set, logits, inputs.classes));
}

}  // namespace

int Train(const Settings& settings, const std::vector<std::string>& command) {
  const ops::Ranks ranks = ops::RanksFromEnvironment();
  if (settings.ranks > 1 && ranks.size > 1 && settings.ranks != ranks.size) {
    ops::Refuse("--ranks", fmt::format("the launcher has started {} ranks", ranks.size));
  }
  const std::string save = SavePath(settings.save, ranks.rank);
  if (!save.empty()) ops::CheckCanSave(save);
  std::optional<Inputs> inputs = ReadInputs(settings, ops::Mode::kTraining);
  CheckRanks(settings, *inputs, std::max(settings.ranks, ranks.size));
  if (settings.ranks > ranks.size) {
    inputs.reset();
    return ops::LaunchRanks(settings.ranks, command);
  }

  ops::Context context(PrepareDevice(settings, ranks));
  if (ranks.rank == 0) {
    const auto mode = static_cast<size_t>(settings.team.exchange.mode);
    fmt::print("{}{}\n", Introduction(settings, context),
               ranks.size == 1
                   ? ""
                   : fmt::format(", {} ranks ({})", ranks.size, ops::kExchangeModeNames.at(mode)));
  }
  ops::nn::Model model(context, inputs->network, inputs->state, FormatOf(settings),
                       ops::Mode::kTraining);
  ops::Safetensors state;
  {
    Trainer trainer(model, settings, ranks);
    RunSteps(settings, *inputs, ranks, context, trainer);
    state = trainer.Finish();
  }
  if (!save.empty()) {
    // No loss has shown what the last step did.
    CheckState(inputs->network, state, "training diverged");
    state.metadata = {{"format", "pt"}, {"model", settings.model}};
    ops::SaveSafetensors(save, state);
    fmt::print("Saved the weights to {}\n", save);
  }
  if (ranks.rank == 0 && inputs->test_set) Test(model, *inputs, settings.batch);
  return 0;
}

}  // namespace tarn::train
