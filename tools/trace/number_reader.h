// Whole numbers, as RMM writes them and as spreadsheets write them back.
#ifndef TARN_TOOLS_TRACE_NUMBER_READER_H_
#define TARN_TOOLS_TRACE_NUMBER_READER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/base/status.h"

namespace tarn::trace {

// Reads the numbers of one file. A failure's message continues a sentence that names the cell.
//
// "37,632" and "37.632" can only be grouped digits, since bytes are whole. "512.000" could be 512
// or 512000, so it is refused unless the file has already used that mark to group digits.
class NumberReader {
 public:
  // Where commas separate cells, they are no decimal mark.
  explicit NumberReader(char separator = ',') : comma_groups_(separator == ',') {}

  // Decimal, or hexadecimal after "0x".
  Result<uint64_t> Count(std::string_view text);

  // A pointer or a stream: hexadecimal with or without "0x", or "(nil)".
  Result<uint64_t> Handle(std::string_view text);

 private:
  // The digits of a formatted number: "1,024.00" and "1.024E+03" both give "1024".
  Result<std::string> Digits(std::string_view text);
  Result<std::string> Ungrouped(std::string_view text);

  bool comma_groups_;
  bool point_groups_ = false;
};

}  // namespace tarn::trace

#endif  // TARN_TOOLS_TRACE_NUMBER_READER_H_
