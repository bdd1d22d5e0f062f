// Reads the counters of the user's running processes.
#ifndef TARN_TOOLS_CLI_TOP_SURVEY_H_
#define TARN_TOOLS_CLI_TOP_SURVEY_H_

#include <string>
#include <vector>

#include "allocator/live/files/counters.h"
#include "allocator/live/files/folder.h"

namespace tarn::top {

enum class View : uint8_t { kProcess, kPool, kStream, kTag };

struct Process {
  live::Folder::Entry file;
  live::Counters counters;
};

struct Survey {
  std::vector<Process> processes;
  std::vector<std::string> warnings;  // What the view lacks, and why.
};

// For the view by tag it asks each process, and waits for them for up to two seconds.
Result<Survey> TakeSurvey(const std::string& path, View view);

}  // namespace tarn::top

#endif  // TARN_TOOLS_CLI_TOP_SURVEY_H_
