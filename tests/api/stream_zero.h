// Uses of stream 0, from one source that is compiled in each stream mode.
#ifndef TARN_TESTS_API_STREAM_ZERO_H_
#define TARN_TESTS_API_STREAM_ZERO_H_

#include "tarn/tarn.hpp"

namespace tarn::test_support {

struct StreamZeroUses {
  Buffer<float> (*make_buffer)();
  void (*destroy_buffer)(Buffer<float> buffer);
  // Takes stream 0 through every other entry of the C++ API.
  void (*use_the_rest)();
};

StreamZeroUses LegacyFile();
StreamZeroUses PerThreadFile();

}  // namespace tarn::test_support

#endif  // TARN_TESTS_API_STREAM_ZERO_H_
