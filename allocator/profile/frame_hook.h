// How a host language supplies its own call stack.
#ifndef TARN_ALLOCATOR_PROFILE_FRAME_HOOK_H_
#define TARN_ALLOCATOR_PROFILE_FRAME_HOOK_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace tarn {

// Gives up to `depth` frames of the calling thread, innermost first. With none, the native stack is
// used if it was asked for.
using FrameHook = std::function<std::vector<std::string>(size_t depth)>;

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_FRAME_HOOK_H_
