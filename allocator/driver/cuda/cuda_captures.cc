// The methods of CudaDriver for captures and graphs.
#include <memory>
#include <vector>

#include "allocator/driver/cuda/calling.h"

namespace tarn {
namespace {

// Lets a user object that no graph took be destroyed in silence.
struct Notice {
  void (*gone)(void*) = nullptr;
  void* argument = nullptr;
};

void Deliver(void* pointer) {
  const std::unique_ptr<Notice> notice(static_cast<Notice*>(pointer));
  if (notice->gone != nullptr) notice->gone(notice->argument);
}

void Assign(std::vector<NodeHandle>& to, const CUgraphNode* nodes, size_t count) {
  to.resize(count);
  for (size_t i = 0; i < count; ++i) to[i] = Wrap<NodeHandle>(nodes[i]);
}

}  // namespace

// Here and below, the driver refuses to describe a programmatic edge unless asked for its data.
Code CudaDriver::GetCapture(StreamHandle stream, CaptureState& state) {
  TARN_PASS_ON(Prepare(stream));
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  const CUgraphNode* nodes = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  TARN_PASS_ON(Run([&] {
    return cuda_->StreamGetCaptureInfo(Raw(stream), &status, &id, &graph, &nodes, &edges, &count);
  }));
  if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
    const bool none = status == CU_STREAM_CAPTURE_STATUS_NONE;
    state = {.phase = none ? CaptureState::Phase::kNone : CaptureState::Phase::kInvalidated};
    return Code::kOk;
  }
  Assign(state.frontier, nodes, count);
  state.phase = CaptureState::Phase::kActive;
  state.id = CaptureId{id};
  state.graph = Wrap<GraphHandle>(graph);
  return Code::kOk;
}

Code CudaDriver::NodeDependencies(NodeHandle node, std::vector<NodeHandle>& dependencies) {
  auto* const raw = reinterpret_cast<CUgraphNode>(node);
  size_t count = 0;
  TARN_PASS_ON(Run([&] { return cuda_->GraphNodeGetDependencies(raw, nullptr, nullptr, &count); }));
  std::vector<CUgraphNode> nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  if (count > 0) {
    TARN_PASS_ON(Run(
        [&] { return cuda_->GraphNodeGetDependencies(raw, nodes.data(), edges.data(), &count); }));
  }
  Assign(dependencies, nodes.data(), count);
  return Code::kOk;
}

Code CudaDriver::NotifyWhenGone(GraphHandle graph, void (*gone)(void*), void* argument) {
  return RunRelaxed([&] {
    auto owned = std::make_unique<Notice>();
    CUuserObject object = nullptr;
    CUresult result = cuda_->UserObjectCreate(&object, owned.get(), Deliver, 1,
                                              CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (result != CUDA_SUCCESS) return result;
    Notice* const notice = owned.release();
    result = cuda_->GraphRetainUserObject(reinterpret_cast<CUgraph>(graph), object, 1, 0);
    if (result == CUDA_SUCCESS) *notice = {gone, argument};
    cuda_->UserObjectRelease(object, 1);
    return result;
  });
}

Code CudaDriver::JoinCapture(StreamHandle stream, StreamHandle probe) {
  CaptureState state;
  TARN_PASS_ON(GetCapture(stream, state));
  if (state.phase == CaptureState::Phase::kNone) return Code::kInvalidValue;
  if (state.phase == CaptureState::Phase::kInvalidated) return Code::kCaptureInvalidated;

  Context context;
  EventHandle event{};
  TARN_PASS_ON(StreamContext(stream, context));
  TARN_PASS_ON(CreateEvent(context, EventKind::kFence, event));
  const auto order = [&](StreamHandle earlier, StreamHandle later) {
    const CUresult result = cuda_->EventRecord(Raw(event), Raw(earlier));
    return result == CUDA_SUCCESS ? cuda_->StreamWaitEvent(Raw(later), Raw(event), 0) : result;
  };
  return RunRelaxed([&] {
    CUresult result = order(stream, probe);
    if (result == CUDA_SUCCESS) result = order(probe, stream);
    cuda_->EventDestroy(Raw(event));
    return result;
  });
}

}  // namespace tarn
