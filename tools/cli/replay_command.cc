#include "tools/cli/replay_command.h"

#include <cstdlib>
#include <iostream>

#include "allocator/pool/options.h"
#include "tools/replay/replay.h"
#include "tools/replay/report.h"

namespace tarn::cli {
namespace {

// These go to standard error, so that a log that began mid-run has the report of a clean one.
void NoteGapsInLog(const trace::RowCounts& rows) {
  const auto note = [](const char* what, uint64_t count) {
    if (count != 0) std::cerr << "tarn: note: " << what << ": " << count << '\n';
  };
  note("frees skipped because the log lacks their allocation", rows.unknown_frees);
  note("frees assumed because a live pointer was allocated again", rows.missing_frees);
  note("allocations skipped because they failed in the logged run", rows.logged_failures);
}

}  // namespace

ExitStatus RunReplay(const ReplayFlags& flags) {
  const char* variable = std::getenv("TARN_OPTIONS");
  Result<Options> options = ParseOptions(variable == nullptr ? "" : variable);
  if (!options.ok()) return Fail("TARN_OPTIONS: " + std::string(options.status().message()));
  options->limit = flags.limit.value_or(options->limit);

  const Result<replay::Summary> summary = replay::Replay(flags.file, flags.device, *options);
  if (!summary.ok()) return Fail(summary.status().message());

  std::cout << (flags.format == Format::kJson ? JsonReport(*summary) : TextReport(*summary));
  if (!std::cout.flush()) return Fail("cannot write to standard output");
  NoteGapsInLog(summary->rows);
  if (summary->failed_allocations == 0) return ExitStatus::kSuccess;
  return Fail(summary->first_failure, ExitStatus::kAllocationFailed);
}

}  // namespace tarn::cli
