// What `tarn run` prints when the program has ended.
#ifndef TARN_PRELOAD_LAUNCH_SUMMARY_H_
#define TARN_PRELOAD_LAUNCH_SUMMARY_H_

#include <cstdint>
#include <string>

#include "preload/counters/counters.h"
#include "preload/launch/supervisor.h"

namespace tarn::preload {

enum class Frees : uint8_t { kWaiting, kDeferred };

std::string Summarize(const Counters& counters, Frees frees, const Ending& ending);

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_LAUNCH_SUMMARY_H_
