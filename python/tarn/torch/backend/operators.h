// Tells Tarn which operator, module and lines each block and kernel is for.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_OPERATORS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_OPERATORS_H_

#include "call_sites.h"

namespace tarn::pytorch {

// PyTorch's operators are observed only while a profile or a history is recorded. Nothing here
// times them: two events would hold up the stream for longer than many operators run, so with
// `kernels=on` Tarn asks whose each kernel is. `sites` lasts until exit, and this stops with it.
void DescribeCallsToTarn(CallSites& sites);

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_OPERATORS_H_
