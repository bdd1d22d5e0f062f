// `tarn replay`.
#ifndef TARN_TOOLS_CLI_REPLAY_COMMAND_H_
#define TARN_TOOLS_CLI_REPLAY_COMMAND_H_

#include <cstdint>
#include <optional>
#include <string>

#include "allocator/base/units.h"
#include "tools/cli/exit_status.h"
#include "tools/replay/summary.h"

namespace tarn::cli {

enum class Format : uint8_t { kText, kJson };

struct ReplayFlags {
  std::string file;
  replay::Device device;
  std::optional<Bytes> limit;  // Overrides TARN_OPTIONS.
  Format format = Format::kText;
};

ExitStatus RunReplay(const ReplayFlags& flags);

}  // namespace tarn::cli

#endif  // TARN_TOOLS_CLI_REPLAY_COMMAND_H_
