#include "allocator/driver/sim/graphs.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tarn::sim {

std::shared_ptr<Recording> Graphs::Begin(Family family) {
  if (recordings_.size() >= sweep_at_) {
    std::erase_if(recordings_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * recordings_.size();
  }
  auto recording = std::make_shared<Recording>(++last_number_, family);
  recordings_.emplace(GraphHandle{last_number_}, recording);
  return recording;
}

GraphHandle Graphs::Publish(std::shared_ptr<Recording> recording) {
  const GraphHandle graph{recording->number()};
  handles_.emplace(graph, Entry{std::move(recording)});
  return graph;
}

GraphHandle Graphs::Copy(GraphHandle graph, std::optional<Context> context) {
  std::shared_ptr<Recording> recording = Find(graph);
  if (recording == nullptr) return {};
  const GraphHandle copy{++last_number_};
  handles_.emplace(copy, Entry{std::move(recording), context});
  return copy;
}

void Graphs::Destroy(GraphHandle graph) {
  if (Find(graph) != nullptr) handles_.erase(graph);
}

void Graphs::DestroyExecutables(const Context& context) {
  std::erase_if(handles_, [&](const auto& entry) {
    if (entry.second.context != context) return false;
    stranded_.push_back(entry.second.recording);
    return true;
  });
}

std::shared_ptr<Recording> Graphs::Find(GraphHandle graph) {
  if (const auto found = handles_.find(graph); found != handles_.end()) {
    return found->second.recording;
  }
  violations_.DeadHandle("graph", static_cast<uint64_t>(graph));
  return nullptr;
}

std::shared_ptr<Recording> Graphs::FindRecording(GraphHandle graph) {
  if (const auto found = recordings_.find(graph); found != recordings_.end()) {
    if (auto recording = found->second.lock(); recording && !recording->ended) return recording;
  }
  return Find(graph);
}

void Graphs::Rebind(const Memory& memory) {
  for (const auto& [graph, weak] : recordings_) {
    const std::shared_ptr<Recording> recording = weak.lock();
    if (recording == nullptr) continue;
    for (Recording::Node& node : recording->nodes()) {
      auto extents = memory.Extents(node.work.range, std::nullopt);
      if (!extents) continue;
      if (node.prepare) node.work.effect = node.prepare(*extents);
      std::ranges::sort(*extents, {}, &Extent::start);
      node.work.footprint = *std::move(extents);
    }
  }
}

void Graphs::HandOut(Range range, const Footprint& footprint, const Stream* capturing) {
  const Recording* const taker = capturing != nullptr ? capturing->capture.get() : nullptr;
  for (const auto& [graph, weak] : recordings_) {
    const std::shared_ptr<Recording> other = weak.lock();
    if (other == nullptr || !other->theft.empty()) continue;
    const bool own = other.get() == taker;
    if (!own && taker != nullptr && other->ended && taker->family() != Family::kNone &&
        taker->family() == other->family()) {
      continue;
    }

    std::vector<bool> before;
    if (own) before = other->Ancestors(capturing->last_nodes);
    for (size_t i = 0; i < other->nodes().size(); ++i) {
      const Work& work = other->nodes()[i].work;
      if ((own && before[i]) || !Overlap(work.footprint, footprint)) continue;
      const std::string text =
          Name(range) + " was handed out though a node uses its bytes through " + Name(work.range);
      if (own) {
        violations_.Report("unordered in a graph: " + text);
      } else {
        other->theft = "taken from a graph: " + text;
      }
      break;
    }
  }
}

}  // namespace tarn::sim
