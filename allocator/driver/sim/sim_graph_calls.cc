// The methods of SimDriver for captures and graphs.
#include <utility>

#include "allocator/driver/pass_on.h"
#include "allocator/driver/sim/sim_driver.h"

namespace tarn {

Code SimDriver::GetCapture(StreamHandle stream, CaptureState& state) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kGetCapture));
  const Guard guard(mutex_);
  sim::Stream* found = nullptr;
  TARN_PASS_ON(FindWorking(stream, found));
  if (streams_.BlockedByCapture(*found)) return Code::kCaptureImplicit;
  if (found->capture == nullptr) {
    state = {};
  } else if (found->capture->invalidated) {
    state = {.phase = CaptureState::Phase::kInvalidated};
  } else {
    const uint64_t number = found->capture->number();
    state = {CaptureState::Phase::kActive, CaptureId{number}, GraphHandle{number},
             found->last_nodes};
  }
  return Code::kOk;
}

Code SimDriver::NodeDependencies(NodeHandle node, std::vector<NodeHandle>& dependencies) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kNodeDependencies));
  const Guard guard(mutex_);
  const auto recording = graphs_.FindRecording(sim::Recording::GraphOf(node));
  if (recording == nullptr) return Code::kInvalidValue;
  dependencies = recording->Dependencies(node);
  return Code::kOk;
}

Code SimDriver::NotifyWhenGone(GraphHandle graph, void (*gone)(void*), void* argument) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kNotifyWhenGone));
  const Guard guard(mutex_);
  const auto recording = graphs_.FindRecording(graph);
  if (recording == nullptr) return Code::kInvalidValue;
  recording->NotifyWhenGone(gone, argument);
  return Code::kOk;
}

Code SimDriver::JoinCapture(StreamHandle stream, StreamHandle probe) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kJoinCapture));
  const Guard guard(mutex_);
  sim::Stream* capturing = nullptr;
  sim::Stream* joiner = nullptr;
  TARN_PASS_ON(FindWorking(stream, capturing));
  TARN_PASS_ON(FindWorking(probe, joiner));
  if (capturing->capture == nullptr) return Code::kInvalidValue;
  if (capturing->capture->invalidated) return Code::kCaptureInvalidated;
  if (joiner->capture != nullptr || joiner->kind != StreamKind::kNonBlocking ||
      joiner->context != capturing->context) {
    violations_.Report("capture: " + sim::Name(joiner->id) + " is not fit to be a probe");
    return Code::kInvalidValue;
  }
  streams_.OrderInCapture(*capturing, *joiner);
  return Code::kOk;
}

Code SimDriver::BeginCapture(StreamHandle stream, sim::Family family) {
  const Guard guard(mutex_);
  sim::Stream* found = nullptr;
  TARN_PASS_ON(FindWorking(stream, found));
  return streams_.BeginCapture(*found, graphs_.Begin(family));
}

void SimDriver::InvalidateCapture(StreamHandle stream) {
  const Guard guard(mutex_);
  const sim::Stream* const found = streams_.Find(stream);
  if (found != nullptr && found->capture != nullptr) found->capture->invalidated = true;
}

Code SimDriver::EndCapture(StreamHandle stream, GraphHandle& graph) {
  const Guard guard(mutex_);
  sim::Stream* const found = streams_.Find(stream);
  if (found == nullptr) return Code::kInvalidHandle;
  std::shared_ptr<sim::Recording> recording = found->capture;
  if (recording == nullptr) return Code::kInvalidValue;
  TARN_PASS_ON(streams_.EndCapture(*found));
  graph = graphs_.Publish(std::move(recording));
  return Code::kOk;
}

Code SimDriver::EndCapture(StreamHandle stream) {
  GraphHandle graph{};
  TARN_PASS_ON(EndCapture(stream, graph));
  DestroyGraph(graph);
  return Code::kOk;
}

GraphHandle SimDriver::Clone(GraphHandle graph) {
  const Guard guard(mutex_);
  return graphs_.Copy(graph, std::nullopt);
}

GraphHandle SimDriver::Instantiate(GraphHandle graph) {
  const Guard guard(mutex_);
  return graphs_.Copy(graph, streams_.Current());
}

void SimDriver::Launch(GraphHandle executable, StreamHandle stream) {
  const Guard guard(mutex_);
  const sim::Stream* const on = RequireRunning(stream);
  const std::shared_ptr<const sim::Recording> recording = graphs_.Find(executable);
  if (on == nullptr || recording == nullptr) return;
  if (!recording->theft.empty()) violations_.Report(recording->theft);

  // The nodes run in the order they were captured, which is one that the edges allow.
  sim::Frontier& tail = streams_.Issue(*streams_.Find(stream), Now());
  for (const sim::Recording::Node& node : recording->nodes()) {
    sim::Work work = node.work;
    if (work.range.size && memory_.Translate(work.range, on->context.device) != work.footprint) {
      violations_.Report("taken from a graph: " + sim::Name(work.range) + " was unmapped");
      continue;
    }
    work.stream = on->id;
    work.context = on->context.handle;
    work.family = recording->family();
    timeline_.Queue(std::move(work), tail);
  }
  timeline_.Queue({.stream = on->id, .context = on->context.handle, .effect = [recording] {}},
                  tail);
}

void SimDriver::DestroyGraph(GraphHandle graph) {
  const Guard guard(mutex_);
  graphs_.Destroy(graph);
}

size_t SimDriver::CountNodes(GraphHandle graph) {
  const Guard guard(mutex_);
  const auto recording = graphs_.Find(graph);
  return recording == nullptr ? 0 : recording->nodes().size();
}

}  // namespace tarn
