// Early returns for the implementations of Driver, whose methods give a bare Code.
#ifndef TARN_ALLOCATOR_DRIVER_PASS_ON_H_
#define TARN_ALLOCATOR_DRIVER_PASS_ON_H_

#include "allocator/base/status.h"

// Returns the value of `expression`, a Code or a CUresult, unless it is success.
#define TARN_PASS_ON(expression)                                  \
  do {                                                            \
    const auto tarn_code = static_cast<::tarn::Code>(expression); \
    if (tarn_code != ::tarn::Code::kOk) [[unlikely]]              \
      return tarn_code;                                           \
  } while (false)

#endif  // TARN_ALLOCATOR_DRIVER_PASS_ON_H_
