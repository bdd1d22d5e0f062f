#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

namespace tarn::test_support {

// Why this process cannot run CUDA 13 programs, or nothing if it can. Asks the driver once.
const std::optional<std::string>& WhyNoGpu();

// Whether TARN_REQUIRE_GPU=1.
bool GpuRequired();

}  // namespace tarn::test_support

// Leaves a test body or SetUp() when there is no usable GPU: as skipped, or as failed under
// TARN_REQUIRE_GPU=1.
#define TARN_SKIP_WITHOUT_GPU()                                             \
  do {                                                                      \
    if (const auto& tarn_reason = ::tarn::test_support::WhyNoGpu()) {       \
      if (::tarn::test_support::GpuRequired()) {                            \
        GTEST_FAIL() << "TARN_REQUIRE_GPU=1, but no GPU: " << *tarn_reason; \
      }                                                                     \
      GTEST_SKIP() << "No GPU: " << *tarn_reason;                           \
    }                                                                       \
  } while (false)
