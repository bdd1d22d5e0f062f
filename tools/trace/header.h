// Finds the columns of RMM's log by name.
#ifndef TARN_TOOLS_TRACE_HEADER_H_
#define TARN_TOOLS_TRACE_HEADER_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "allocator/base/status.h"

namespace tarn::trace {

struct Header {
  char separator = ',';
  size_t columns = 0;
  size_t action = 0;
  size_t pointer = 0;
  size_t size = 0;
  size_t stream = 0;
  std::optional<size_t> thread;
};

// The letters and digits of `text` in lower case, which is how names and actions are compared.
std::string Keyword(std::string_view text);

// Nothing if `line` is no header, as a title is not. Fails if it has two or more of the required
// names but not each exactly once.
Result<std::optional<Header>> ParseHeader(std::string_view line);

}  // namespace tarn::trace

#endif  // TARN_TOOLS_TRACE_HEADER_H_
