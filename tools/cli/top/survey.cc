#include "tools/cli/top/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>

namespace tarn::top {
namespace {

using live::Folder;

// Returns the names of the files that now have fresh tags.
std::set<std::string> AskForTags(const Folder& folder, std::vector<Folder::Entry> files) {
  const auto request = [](const Folder::Entry& file) {
    return Folder::NameOf(file.owner, live::kTagsWantedKind);
  };
  std::erase_if(files,
                [&](auto& file) { return file.is_stopped || !folder.Create(request(file)); });
  const auto is_waiting = [&](const Folder::Entry& file) { return folder.Has(request(file)); };
  const auto deadline = std::chrono::steady_clock::now() + 4 * live::kPublishPeriod;
  while (std::ranges::any_of(files, is_waiting) && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  std::set<std::string> answered;
  for (const Folder::Entry& file : files) {
    if (!is_waiting(file)) answered.insert(file.name);
  }
  return answered;
}

Result<live::Counters> ReadCounters(const Folder& folder, const std::string& name) {
  TARN_TRY(bytes, folder.Read(name, live::kMostCounterBytes));
  return live::Decode(*bytes);
}

uint64_t RowsLeftOut(const live::Counters::Process& process, View view) {
  return view == View::kStream ? process.streams_left_out
         : view == View::kTag  ? process.tags_left_out
                               : process.pools_left_out;
}

}  // namespace

Result<Survey> TakeSurvey(const std::string& path, View view) {
  Survey survey;
  const Result<Folder> folder = Folder::Open(path, Folder::IfMissing::kFail);
  if (folder.status().code() == Code::kNotInitialized) return survey;
  if (!folder.ok()) {
    return Status(folder.status().code(),
                  fmt::format("cannot use {}: {}. Set TARN_LIVE_DIR to a private folder, for this "
                              "command and for the programs",
                              path, folder.status().message()));
  }
  std::vector<Folder::Entry> files = folder->Sweep();
  std::erase_if(files, [](const auto& file) { return file.kind != live::kCountersKind; });
  const auto has_tags = view == View::kTag ? AskForTags(*folder, files) : std::set<std::string>();

  const auto warn = [&](std::string text) { survey.warnings.push_back(std::move(text)); };
  for (const Folder::Entry& file : files) {
    Result<live::Counters> counters = ReadCounters(*folder, file.name);
    const uint64_t pid = file.owner.process;
    if (counters.status().code() == Code::kNotInitialized) continue;  // It has just ended.
    if (!counters.ok()) {
      warn(fmt::format("skipped {}/{}: {}", path, file.name, counters.status().message()));
    } else if (view == View::kTag && !has_tags.contains(file.name)) {
      warn(fmt::format("process {} {}, so its tags are not known", pid,
                       file.is_stopped ? "is stopped" : "did not answer"));
    } else {
      if (const uint64_t count = RowsLeftOut(counters->process, view)) {
        warn(fmt::format("process {} left out its {} smallest rows", pid, count));
      }
      survey.processes.push_back({file, std::move(*counters)});
    }
  }
  return survey;
}

}  // namespace tarn::top
