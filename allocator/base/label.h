#ifndef TARN_ALLOCATOR_BASE_LABEL_H_
#define TARN_ALLOCATOR_BASE_LABEL_H_

#include <cstdint>

namespace tarn {

// What the profiler wants to know again about a block, such as its tag and call site. The heap and
// the pool only keep it. Zero is none.
enum class Label : uint64_t {};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_LABEL_H_
