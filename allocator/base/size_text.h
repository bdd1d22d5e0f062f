// Sizes as people write them.
#ifndef TARN_ALLOCATOR_BASE_SIZE_TEXT_H_
#define TARN_ALLOCATOR_BASE_SIZE_TEXT_H_

#include <string>
#include <string_view>

#include "allocator/base/status.h"
#include "allocator/base/units.h"

namespace tarn {

// Reads "4096", "512MiB" or "1.5 gb", in any letter case. KiB to TiB and K to T are powers of
// 1024; KB to TB are powers of 1000.
Result<Bytes> ParseSize(std::string_view text);

// Writes "512 B" or "1.50 GiB".
std::string FormatSize(Bytes size);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_SIZE_TEXT_H_
