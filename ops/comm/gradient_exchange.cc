#include "tarn/ops/gradient_exchange.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "allocator/base/digest.h"
#include "ops/comm/carrier.h"
#include "ops/core/operands.h"
#include "tarn/profile.hpp"

namespace tarn::ops {
namespace {

constexpr const char* kExchange = "gradient exchange";

void CheckArguments(std::span<const size_t> elements, const ExchangeOptions& options) {
  if (elements.empty()) Refuse(kExchange, "it needs at least one gradient");
  if (options.mode > ExchangeMode::kTopK) Refuse(kExchange, "its mode is not known");
  if (!std::isfinite(options.threshold) || options.threshold < 0) {
    Refuse(kExchange, fmt::format("`threshold` must be 0 or more; got {}", options.threshold));
  }
  if (!(options.top_fraction > 0 && options.top_fraction <= 1)) {
    Refuse(kExchange, fmt::format("`top_fraction` must be over 0 and at most 1; got {}",
                                  options.top_fraction));
  }
}

// Ranks that differed here would add up unrelated elements, or wait for each other.
void CheckAgreement(Channel& channel, std::span<const size_t> elements,
                    const ExchangeOptions& options) {
  const auto digest = static_cast<uint32_t>(
      Digest(fmt::format("{} {} {} {} {}", elements, static_cast<int>(options.mode),
                         options.bucket_bytes, options.threshold, options.top_fraction)));
  const auto [greatest, least_inverted] = channel.Greatest({digest, ~digest});
  if (greatest != ~least_inverted)
    Refuse(kExchange, "the ranks differ in its gradients or options");
}

std::unique_ptr<Carrier> CarrierFor(Channel& channel, const BucketPlan& plan,
                                    const ExchangeOptions& options) {
  using enum ExchangeMode;
  if (options.mode == kThreshold || options.mode == kTopK) {
    return SparseCarrier(channel, plan, options);
  }
  const bool narrow = options.mode == kAllReduceFp16 || options.mode == kFusedFp16;
  return DenseCarrier(channel, plan, narrow ? DataType::kFloat16 : DataType::kFloat32);
}

}  // namespace

struct GradientExchange::State {
  struct Bucket {
    std::string name;
    Event transferred = NewEvent();
    size_t ready = 0;
  };

  Channel& channel;
  BucketPlan plan;
  std::unique_ptr<Carrier> carrier;
  std::vector<Bucket> buckets;
  std::vector<Tensor> gradients;  // Of this step, so far.
  size_t filled = 0;              // Buckets, which go in order.

  // Fills or unpacks, as a timed step.
  void Pack(size_t bucket, const char* kind, void (Carrier::*move)(size_t, Pieces)) {
    std::vector<kernels::Piece> pieces;
    uint64_t bytes = 0;
    for (size_t i = plan.buckets[bucket].first; i < plan.buckets[bucket].end; ++i) {
      pieces.push_back({gradients[i].data(), static_cast<uint32_t>(plan.places[i].offset),
                        static_cast<uint32_t>(plan.places[i].size), gradients[i].type()});
      bytes += gradients[i].bytes();
    }
    const ScopedOp op({.name = buckets[bucket].name.c_str(),
                       .kind = kind,
                       .activity = tarnActivityCommunication,
                       .bytes = bytes},
                      channel.context().stream());
    (*carrier.*move)(bucket, pieces);
  }

  void Send(size_t bucket) {
    carrier->Send(bucket, buckets[bucket].name.c_str());
    // Once a step is enough, as nothing uses the means before the last bucket is unpacked.
    if (bucket + 1 == buckets.size()) channel.Confirm();
    TARN_OPS_CALL(cudaEventRecord, buckets[bucket].transferred.get(), channel.stream());
  }

  bool IsFull(size_t bucket) const {
    return buckets[bucket].ready == plan.buckets[bucket].end - plan.buckets[bucket].first;
  }
};

GradientExchange::GradientExchange(Communicator& communicator, std::span<const size_t> elements,
                                   const ExchangeOptions& options)
    : state_(new State{*communicator.channel_}) {
  CheckOperands(kExchange, state_->channel.context(), {});
  RefuseCapture(kExchange, state_->channel.context());
  CheckArguments(elements, options);
  const bool fuses =
      options.mode != ExchangeMode::kAllReduce && options.mode != ExchangeMode::kAllReduceFp16;
  state_->plan = PlanBuckets(elements, fuses ? options.bucket_bytes / sizeof(float) : 0);
  CheckAgreement(state_->channel, elements, options);
  state_->carrier = CarrierFor(state_->channel, state_->plan, options);
  for (size_t i = 0; i < state_->plan.buckets.size(); ++i) {
    state_->buckets.push_back({fmt::format("{} {}", fuses ? "bucket" : "gradient", i)});
  }
  state_->gradients.resize(elements.size());
}

// A step that was not finished may still be using the buffers.
GradientExchange::~GradientExchange() {
  if (state_->filled > 0) state_->channel.Join("unfinished step");
}

void GradientExchange::Ready(size_t index, const Tensor& gradient) {
  State& s = *state_;
  s.channel.Check();
  RefuseCapture(kExchange, s.channel.context());
  if (index >= s.gradients.size()) {
    Refuse(kExchange, fmt::format("there is no gradient {} among {}", index, s.gradients.size()));
  }
  RequireFloats(kExchange, s.channel.context(), {&gradient});
  const BucketPlan::Place& place = s.plan.places[index];
  if (Elements(gradient) != place.size) {
    Refuse(kExchange, fmt::format("gradient {} must have {} elements; got {}", index, place.size,
                                  gradient.ToString()));
  }
  if (s.gradients[index]) Refuse(kExchange, fmt::format("gradient {} was already ready", index));
  s.gradients[index] = gradient;
  ++s.buckets[place.bucket].ready;

  while (s.filled < s.buckets.size() && s.IsFull(s.filled)) {
    const size_t bucket = s.filled++;
    s.Pack(bucket, "bucket fill", &Carrier::Fill);
    if (s.carrier->NeedsMeasuring()) continue;
    s.channel.Fork();
    s.Send(bucket);
  }
}

void GradientExchange::Finish() {
  State& s = *state_;
  s.channel.Check();
  RefuseCapture(kExchange, s.channel.context());
  const auto missing = std::ranges::find_if(s.gradients, [](const Tensor& t) { return !t; });
  if (missing != s.gradients.end()) {
    Refuse(kExchange, fmt::format("gradient {} is not ready", missing - s.gradients.begin()));
  }
  if (s.carrier->NeedsMeasuring()) {
    s.carrier->Measure();
    for (size_t bucket = 0; bucket < s.buckets.size(); ++bucket) s.Send(bucket);
  }
  for (size_t bucket = 0; bucket < s.buckets.size(); ++bucket) {
    s.channel.Wait(s.buckets[bucket].name.c_str(), s.buckets[bucket].transferred.get());
    s.Pack(bucket, "bucket unpack", &Carrier::Unpack);
    s.buckets[bucket].ready = 0;
  }
  std::ranges::fill(s.gradients, Tensor());
  s.filled = 0;
}

}  // namespace tarn::ops
