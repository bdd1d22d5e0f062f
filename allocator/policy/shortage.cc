#include "allocator/policy/shortage.h"

#include <algorithm>

namespace tarn {

ShortagePlan PlanShortage(const Request& request, const ShortageFacts& facts) {
  using enum ShortagePlan::Step;
  const Shortage& shortage = facts.shortage;
  const Releases& releases = facts.releases;
  const Backlog backlog = facts.backlog();
  const bool is_patient = facts.waited < kTuning.patience;
  const bool guesses = !facts.is_overflowing;
  const bool graphs_may_go =
      guesses &&
      ((facts.can_fence && !facts.first_idle) ||
       facts.waited < facts.first_idle.value_or(ShortageFacts::Duration()) + kTuning.graph_grace);

  // What waiting will bring, and what it may.
  const Bytes certain =
      releases.released + backlog.fenced + (facts.can_fence ? backlog.unfenced : Bytes());
  const Bytes coming = certain +
                       (!facts.can_fence && is_patient && guesses ? backlog.unfenced : Bytes()) +
                       (graphs_may_go ? backlog.graphs : Bytes());
  const Bytes at_hand = shortage.room + shortage.own + releases.stuck;
  const Bytes all_free = shortage.room + shortage.own + shortage.backlog.in_flight() +
                         (graphs_may_go ? shortage.backlog.graphs : Bytes()) +
                         releases.free_elsewhere;
  const bool may_suffice =
      std::min(at_hand + coming, all_free) >= request.span || releases.may_bring_more;
  const bool has_hope = coming && may_suffice && facts.rounds < kTuning.most_rounds;
  const bool may_wait = has_hope && facts.waited < facts.timeout;

  // A larger class's page is better traded for small ones, if waiting can bring one.
  if (request.largest_class() != SizeClass::kLarge) {
    const bool may_trade = releases.released || (certain && !facts.first_idle);
    if (!may_wait || !may_trade) return {kTryAnyClass};
  }
  if (!may_wait) return {has_hope && at_hand + certain >= request.span ? kTimeOut : kFail};

  const bool fenced_may_do =
      backlog.fenced && at_hand + backlog.fenced >= request.span && is_patient;
  return {.step = kWait,
          .coming = coming,
          .fences_contexts = !facts.is_fencing && facts.needs_fence() && !fenced_may_do &&
                             facts.waited >= kTuning.fence_grace,
          // In a capture, their blocks would then wait for a fence that cannot be made.
          .stops_reuse = !is_patient && !(facts.in_capture && facts.is_fencing)};
}

}  // namespace tarn
