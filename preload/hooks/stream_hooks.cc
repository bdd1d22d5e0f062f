// The calls that begin and end captures, and that end streams.
#include "preload/hooks/hooks.h"
#include "preload/serve/captures.h"
#include "preload/serve/contexts.h"
#include "preload/serve/tarn_library.h"

namespace tarn::preload {

// clang-format off
TARN_HOOK_BOTH_FORMS(StreamBeginCapture, (CUstream stream),
    BeginCapture(meant, CU_STREAM_CAPTURE_MODE_GLOBAL, [&] { return real(stream); }));

TARN_HOOK_BOTH_FORMS(StreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode),
    BeginCapture(meant, mode, [&] { return real(stream, mode); }));

TARN_HOOK_BOTH_FORMS(StreamBeginCaptureToGraph,
    (CUstream stream, CUgraph graph, const CUgraphNode* nodes, const CUgraphEdgeData* edges,
     size_t count, CUstreamCaptureMode mode),
    BeginCapture(meant, mode, [&] { return real(stream, graph, nodes, edges, count, mode); }));

TARN_HOOK_BOTH_FORMS(StreamBeginRecaptureToGraph,
    (CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void* callback, void* user_data),
    BeginCapture(meant, mode, [&] { return real(stream, mode, graph, callback, user_data); }));

// A capture for a graphics API follows the rules of a relaxed one.
TARN_HOOK_BOTH_FORMS(StreamBeginCaptureToCig, (CUstream stream, void* parameters),
    BeginCapture(meant, CU_STREAM_CAPTURE_MODE_RELAXED, [&] { return real(stream, parameters); }));

TARN_HOOK_BOTH_FORMS(StreamEndCaptureToCig, (CUstream stream),
    EndCapture(meant, [&] { return real(stream); }));

TARN_HOOK_BOTH_FORMS(StreamEndCapture, (CUstream stream, CUgraph* graph),
    EndCapture(meant, [&] { return real(stream, graph); }));
// clang-format on

CUresult hook::StreamDestroy_v2(CUstream stream) {
  // Without the fence, other streams would get this one's free blocks only in a shortage.
  if (StateOfTarn() == TarnState::kServing && stream > CU_STREAM_PER_THREAD) {
    const std::shared_lock keep_contexts(context_end_mutex);
    Tarn().StreamFence(stream);
  }
  return EndCapture(stream, [&] { return driver::StreamDestroy_v2(stream); });
}

}  // namespace tarn::preload
