// Puts Tarn's blocks into a snapshot.
#ifndef TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENTS_H_
#define TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENTS_H_

#include <vector>

#include "block.h"
#include "torch_api.h"

namespace tarn::pytorch {

// PyTorch's viewer needs every block, live or in the history, to lie in a segment. Tarn has none,
// so this adds one for each run of addresses that such blocks touch, apart from the private pools'
// segments that `snapshot` already has. A segment's live blocks are all of one stream.
//
// The history loses its events for those segments. The viewer would undo them as it goes back in
// time, and then find no segment for an earlier block at the same address.
void AddSegments(std::vector<Block> live, caching::SnapshotInfo& snapshot);

}  // namespace tarn::pytorch

#endif  // TARN_PYTHON_TARN_TORCH_BACKEND_SEGMENTS_H_
