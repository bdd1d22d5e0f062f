// Runs another program for what it prints.
#ifndef TARN_TOOLS_REPORT_READ_PROGRAM_OUTPUT_H_
#define TARN_TOOLS_REPORT_READ_PROGRAM_OUTPUT_H_

#include <string>
#include <vector>

#include "allocator/base/descriptor.h"
#include "allocator/base/status.h"

namespace tarn::report {

// A file in memory that holds the program's standard output. The first word is looked for on PATH,
// and no shell reads the others. Fails unless the program exits with 0. It shares standard error.
Result<Descriptor> OutputOf(std::vector<std::string> command);

// A path by which this process can open `file` again.
inline std::string PathOf(const Descriptor& file) {
  return "/proc/self/fd/" + std::to_string(file.get());
}

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_READ_PROGRAM_OUTPUT_H_
