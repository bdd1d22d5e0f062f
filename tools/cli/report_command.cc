#include "tools/cli/report_command.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <set>

#include "allocator/base/output/draft.h"
#include "tools/report/document/document.h"
#include "tools/report/export/exports.h"
#include "tools/report/page/page.h"
#include "tools/report/table/cell_text.h"
#include "tools/report/table/forms.h"

namespace tarn::cli {
namespace {

using report::Analysis;
using report::Document;

Status Refuse(const std::string& message) { return {Code::kInvalidValue, message}; }

// An empty `text` leaves `number` as it is.
bool ReadNumber(std::string_view text, uint64_t& number) {
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  return text.empty() || (error == std::errc() && rest == text.end());
}

Result<std::optional<report::StepRange>> ChosenSteps(const ReportFlags& flags) {
  if (flags.steps.empty() && flags.warmup == 0) return std::optional<report::StepRange>();
  report::StepRange range;
  const std::string_view text = flags.steps;
  const size_t dash = text.find('-');
  if (!ReadNumber(text.substr(0, dash), range.first) ||
      !ReadNumber(dash == std::string_view::npos ? text : text.substr(dash + 1), range.last)) {
    return Refuse("--steps takes a step or a range, such as 7, 10-19 or 10-");
  }
  range.first = std::max<uint64_t>(range.first, flags.warmup);
  return std::optional(range);
}

// Any profile is spared, not only an input: `--html rank*.tarn` makes the first one an output.
Status CheckOutputs(const ReportFlags& flags) {
  std::set<std::filesystem::path> seen;
  for (const std::string& path : {flags.output, flags.html, flags.perfetto, flags.rmm}) {
    if (path.empty()) continue;
    // A pipe behind /dev/stdout has no name, and a bad path is reported when it is opened.
    std::error_code unnamed;
    const auto name = std::filesystem::weakly_canonical(std::filesystem::absolute(path), unnamed);
    if (unnamed) continue;
    if (!seen.insert(name).second) return Refuse(path + " is named for two outputs");
    if (!std::filesystem::is_regular_file(path)) continue;
    std::array<char, profile::kMagic.size()> magic{};
    std::ifstream(path).read(magic.data(), magic.size());
    if (magic == profile::kMagic) return Refuse(path + " is a profile, and is not overwritten");
    if (magic[0] == report::kPickleStart)
      return Refuse(path + " is a pickle, and is not overwritten");
  }
  return {};
}

Result<std::vector<Analysis>> Load(const std::vector<std::string>& files,
                                   const ReportFlags& flags) {
  TARN_RETURN_IF_ERROR(CheckOutputs(flags));
  TARN_TRY(range, ChosenSteps(flags));
  TARN_TRY(profiles, report::OpenProfiles(files));
  return report::Analyse(std::move(*profiles), *range);
}

using Writer = std::function<void(std::ostream&)>;

Status WriteStream(std::ostream& out, const Writer& write) {
  if (out) write(out);
  return out.flush() ? Status() : SystemFailure();
}

Status WriteFile(const std::string& path, const Writer& write) {
  Draft draft;
  TARN_RETURN_IF_ERROR(draft.Open(path));
  std::ofstream file(draft.path(), std::ios::app);
  TARN_RETURN_IF_ERROR(WriteStream(file, write));
  return draft.Commit();
}

// An empty path is standard output.
Status WriteTo(const std::string& path, const Writer& write) {
  const Status status = path.empty() ? WriteStream(std::cout, write) : WriteFile(path, write);
  if (status.ok()) return {};
  return Refuse("cannot write to " + (path.empty() ? "standard output" : path) + ": " +
                std::string(status.message()));
}

void WarnOnStandardError(const Document& document) {
  for (const std::string& warning : document.warnings) {
    std::cerr << "tarn: warning: " << report::Printable(warning) << '\n';
  }
}

size_t TextWidth(const ReportFlags& flags) {
  // No name is this long, and fmt takes no width beyond an int.
  constexpr uint64_t kWidest = 1 << 20;
  uint64_t columns = 0;
  const char* const given = std::getenv("COLUMNS");
  if (given != nullptr && ReadNumber(given, columns) && columns != 0)
    return std::min(columns, kWidest);
  winsize window{};
  const bool on_terminal = flags.output.empty() && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
  return on_terminal && window.ws_col != 0 ? window.ws_col : report::kDefaultTextWidth;
}

Status WriteTables(Document document, const ReportFlags& flags) {
  const bool separated = flags.format == TableFormat::kCsv || flags.format == TableFormat::kTsv;
  const std::string key = flags.table.empty() && separated ? "ops" : flags.table;
  if (!key.empty()) {
    std::string keys;
    for (const report::Table& table : document.tables) keys.append(" ").append(table.key);
    std::erase_if(document.tables, [&](const report::Table& table) { return table.key != key; });
    if (document.tables.empty()) return Refuse("--table takes one of:" + keys);
    document.answers.clear();
  }
  if (separated) {
    WarnOnStandardError(document);
    for (const std::string& reason : WhyEmpty(document))
      std::cerr << "tarn: no rows in " << reason << '\n';
  }
  return WriteTo(flags.output, [&](std::ostream& out) {
    if (separated) {
      WriteSeparated(document.tables.front(), flags.format == TableFormat::kCsv ? ',' : '\t', out);
    } else if (flags.format == TableFormat::kJson) {
      WriteJson(document, out);
    } else {
      WriteText(document, flags.rows == 0 ? SIZE_MAX : flags.rows, out, TextWidth(flags));
    }
  });
}

Status ExportRmmLog(report::Job job, const ReportFlags& flags) {
  if (job.size() > 1) return Refuse("--rmm takes one profile, as a log is of one process");
  std::set<uint32_t> gpus;
  for (const auto& stored : job.front().profile.blocks) gpus.insert(stored.Load().device);
  if (!flags.device) gpus.erase(profile::kHostDevice);
  if (flags.device ? !gpus.contains(*flags.device) : gpus.empty()) {
    return Refuse("--rmm: the profile has no allocations on the device");
  }
  if (!flags.device && gpus.size() > 1) return Refuse("--rmm: choose a GPU with --device");
  return WriteTo(flags.rmm, [&](std::ostream& out) {
    WriteRmmLog(job.front().profile, flags.device.value_or(*gpus.begin()), out);
  });
}

Status Report(const ReportFlags& flags) {
  TARN_TRY(job, Load(flags.files, flags));
  Document document = ReportOf(*job, flags.by);
  if (!flags.rmm.empty()) TARN_RETURN_IF_ERROR(ExportRmmLog(*job, flags));
  if (!flags.perfetto.empty()) {
    TARN_RETURN_IF_ERROR(
        WriteTo(flags.perfetto, [&](std::ostream& out) { WritePerfetto(*job, out); }));
  }
  if (!flags.html.empty()) {
    TARN_RETURN_IF_ERROR(
        WriteTo(flags.html, [&](std::ostream& out) { WritePage(*job, document, out); }));
  }
  const bool exported = !(flags.rmm.empty() && flags.perfetto.empty() && flags.html.empty());
  if (!exported || !flags.output.empty() || !flags.table.empty())
    return WriteTables(std::move(document), flags);
  WarnOnStandardError(document);
  return {};
}

Status Diff(const ReportFlags& flags) {
  TARN_TRY(before, Load({flags.files.at(0)}, flags));
  TARN_TRY(after, Load({flags.files.at(1)}, flags));
  return WriteTables(DiffOf(before->front(), after->front(), flags.by), flags);
}

ExitStatus Finish(const Status& status) {
  return status.ok() ? ExitStatus::kSuccess : Fail(report::Printable(status.message()));
}

}  // namespace

ExitStatus RunReport(const ReportFlags& flags) { return Finish(Report(flags)); }
ExitStatus RunDiff(const ReportFlags& flags) { return Finish(Diff(flags)); }

}  // namespace tarn::cli
