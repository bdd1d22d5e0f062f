// Replays a file from start to end, in memory that does not grow with its length.
#ifndef TARN_TOOLS_REPLAY_REPLAY_H_
#define TARN_TOOLS_REPLAY_REPLAY_H_

#include <string>

#include "allocator/base/status.h"
#include "allocator/pool/options.h"
#include "tools/replay/summary.h"

namespace tarn::replay {

// Fails for bad input or a device that cannot be used. Running out of memory is in the summary.
Result<Summary> Replay(const std::string& path, const Device& device, const Options& options);

}  // namespace tarn::replay

#endif  // TARN_TOOLS_REPLAY_REPLAY_H_
