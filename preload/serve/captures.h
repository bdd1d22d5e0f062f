// The modes of the program's captures, which decide when the driver refuses an allocation. Tarn is
// told of each capture, and keeps fences out of its way.
#ifndef TARN_PRELOAD_SERVE_CAPTURES_H_
#define TARN_PRELOAD_SERVE_CAPTURES_H_

#include <cuda.h>

#include <functional>

namespace tarn::preload {

// Runs `begin`, which starts a capture on `origin`.
CUresult BeginCapture(CUstream origin, CUstreamCaptureMode mode,
                      const std::function<CUresult()>& begin);
// Runs `end`, after whose success the stream is in no capture.
CUresult EndCapture(CUstream stream, const std::function<CUresult()>& end);
void ForgetCapturesOfEndedContexts();

// For the calling thread.
bool CaptureForbidsAllocation();

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_SERVE_CAPTURES_H_
