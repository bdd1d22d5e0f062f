// A replay's summary, for people and for programs.
#ifndef TARN_TOOLS_REPLAY_REPORT_H_
#define TARN_TOOLS_REPLAY_REPORT_H_

#include <string>

#include "tools/replay/summary.h"

namespace tarn::replay {

// Neither names the file, and on the simulated device neither holds a time. So two replays of the
// same calls give the same report.
std::string TextReport(const Summary& summary);
std::string JsonReport(const Summary& summary);

}  // namespace tarn::replay

#endif  // TARN_TOOLS_REPLAY_REPORT_H_
