// Sets up this process's environment, so that the programs which it starts get the hooks. Both
// functions throw std::system_error, and keep a file open for as long as the process lives.
#ifndef TARN_PRELOAD_LAUNCH_ENVIRONMENT_H_
#define TARN_PRELOAD_LAUNCH_ENVIRONMENT_H_

#include <filesystem>

#include "preload/counters/counters.h"

namespace tarn::preload {

// `library` is the absolute path of libtarn_preload.so. Other preloaded libraries stay, ahead of
// it.
void PreloadInChildren(const std::filesystem::path& library);

const Counters& ShareCountersWithChildren();

}  // namespace tarn::preload

#endif  // TARN_PRELOAD_LAUNCH_ENVIRONMENT_H_
