// What a report says first: why a request failed, whether memory leaks, and what made the peak.
#include <fmt/format.h>

#include <sstream>
#include <utility>

#include "tools/report/document/holders.h"
#include "tools/report/document/tables.h"
#include "tools/report/table/cell_text.h"

namespace tarn::report {
namespace {

// Slower growth, such as that of a list of scalars, takes a million steps to fill a GiB.
constexpr double kHarmlessGrowth = 1024;
// A line is blamed for a leak if this much of the growth is allocated in it or in its calls.
constexpr double kShareToBlame = 0.9;
constexpr const char* kWouldHelp = "Would help";

double GrowthOf(const Analysis& a) {
  double growth = 0;
  for (const Leak& leak : a.memory.leaks.found) growth += leak.bytes_per_step;
  return growth;
}

std::string PlaceName(Job job, const Analysis& a, uint32_t device) {
  const std::string name = device == profile::kHostDevice ? "the host" : DeviceName(device);
  return job.size() > 1 ? fmt::format("{} of rank {}", name, a.profile.rank) : name;
}

// The explanation's first line ends with the reason, and each remedy is an item of its one list.
// The first remedy gets `label`.
void AddExplanation(const std::string& explanation, const char* label, Answer& answer) {
  constexpr std::string_view kItem = "  - ";
  std::istringstream lines(explanation);
  std::string line;
  std::getline(lines, line);
  const size_t colon = line.rfind(": ");
  if (!line.empty()) {
    answer.details.insert(
        answer.details.begin(),
        {"Why", "", Printable(colon == std::string::npos ? line : line.substr(colon + 2))});
  }
  while (std::getline(lines, line)) {
    if (!line.starts_with(kItem)) continue;
    answer.details.push_back({std::exchange(label, ""), "", Printable(line.substr(kItem.size()))});
  }
}

std::string StepText(const Profile& p, int64_t time) {
  if (p.steps.empty()) return "";
  const auto mark = std::ranges::upper_bound(p.steps, time, {}, &profile::StepRecord::time);
  if (mark == p.steps.end()) return fmt::format(" after step {}", p.steps.back().step);
  return fmt::format(" in step {}", mark->step);
}

Answer FailureAnswer(Job job, const Analysis& a, const Failure& failure) {
  const Profile& p = a.profile;
  const profile::OutOfMemoryRecord& request = failure.request;
  const std::string origin = OriginText(p, request.tag, request.stack);
  uint64_t live = 0;
  for (const Holding& held : failure.live) live += held.bytes;

  Answer answer{true, fmt::format("Out of memory on {}{}: asked for {}, with {} live.",
                                  PlaceName(job, a, request.device), StepText(p, request.time),
                                  SizeText(request.size), SizeText(live))};
  // A record with no limit may be from a writer that did not keep the request's stack either.
  if (!origin.empty() || request.limit != 0) {
    answer.details.push_back({"Asked by", "", origin.empty() ? NoSiteText(p) : origin});
  }
  std::string running;
  if (const auto op = OperatorOf(p, request.stack); !op.name.empty()) op.AppendTo(running);
  if (!running.empty()) answer.details.push_back({"For", "", FrameText(running)});
  ListHoldings(p, request.device, failure.live, "Held by", answer);
  const bool leaks = GrowthOf(a) >= kHarmlessGrowth;
  if (leaks) answer.details.push_back({kWouldHelp, "", "Stop the leak below."});
  AddExplanation(p.Text(request.report), leaks ? "" : kWouldHelp, answer);

  size_t failures = 0;
  for (const Analysis& rank : job) failures += rank.profile.failures.size();
  if (failures > 1) {
    answer.details.push_back({"Also", "", CountText(failures - 1, "other request") + " failed"});
  }
  if (!p.steps.empty() && p.steps.back().time > request.time) {
    answer.details.push_back(
        {"Afterwards", "", fmt::format("the program went on to end step {}", p.steps.back().step)});
  }
  return answer;
}

// A graph that is kept holds blocks of many call sites, which meet in the line that built it.
std::string Culprit(const Profile& p, const std::vector<Leak>& leaks, double growth) {
  const std::vector<std::string> fastest = p.Stack(leaks.front().stack);
  if (fastest.empty()) {
    const std::string scope = OriginText(p, leaks.front().tag, {});
    return scope.empty() ? "" : ", most of all in " + scope;
  }
  std::vector<double> through(fastest.size());
  for (const Leak& leak : leaks) {
    const std::vector<std::string> frames = p.Stack(leak.stack);
    for (size_t i = 0; i < fastest.size(); ++i) {
      if (std::ranges::count(frames, fastest[i]) != 0) through[i] += leak.bytes_per_step;
    }
  }
  const auto shared =
      std::ranges::find_if(through, [&](double bytes) { return bytes >= kShareToBlame * growth; });
  if (shared == through.end()) return ", most of all at " + FrameText(fastest.front());
  return (shared == through.begin() ? ", allocated at " : ", allocated under ") +
         FrameText(fastest[shared - through.begin()]);
}

// Too few steps leave only what is live at the end to show a leak.
Answer EndAnswer(Job job, const Analysis& a) {
  Answer answer{false, fmt::format("Looking for a leak takes {} marked steps, and this has {}.",
                                   kStepsToFindLeak + 1, a.selection.steps.size())};
  const auto most = std::ranges::max_element(
      a.memory.devices, {}, [](const auto& device) { return device.second.live_at_end; });
  if (most == a.memory.devices.end() || a.memory.last_failure) return answer;
  const auto& [device, memory] = *most;
  answer.headline += fmt::format(" At the end, {} was live on {}.", SizeText(memory.live_at_end),
                                 PlaceName(job, a, device));
  if (a.profile.frames.size() > 1)
    ListHoldings(a.profile, device, memory.at_end, "Held by", answer);
  return answer;
}

// For the rank that grows fastest.
Answer LeakAnswer(Job job) {
  const Analysis& a = *std::ranges::max_element(job, {}, [](const Analysis& rank) {
    return std::pair(GrowthOf(rank), rank.memory.leaks.steps_compared);
  });
  const Leaks& leaks = a.memory.leaks;
  if (!leaks.enough_steps()) return EndAnswer(job, a);
  if (leaks.found.empty()) {
    return {false, fmt::format("No leak: nothing keeps growing over {}.",
                               CountText(a.selection.steps.size(), "step"))};
  }
  const double growth = GrowthOf(a);
  const std::string rate = fmt::format("live memory on {} grows by {} a step{}.",
                                       PlaceName(job, a, leaks.found.front().device),
                                       SizeText(growth), Culprit(a.profile, leaks.found, growth));
  if (growth < kHarmlessGrowth) return {false, "No leak that matters: " + rate};
  Answer answer{true, "Leak: " + rate};
  std::vector<Holder> holders;
  holders.reserve(leaks.found.size());
  for (const Leak& leak : leaks.found) {
    holders.push_back(
        {OriginText(a.profile, leak.tag, leak.stack), leak.blocks, leak.bytes_per_step});
  }
  ListHolders(holders, "Each step", answer);
  return answer;
}

// For the device with the highest peak. Nothing if no block was live.
std::optional<Answer> PeakAnswer(Job job) {
  std::optional<Answer> answer;
  uint64_t highest = 0;
  for (const Analysis& a : job) {
    for (const auto& [device, memory] : a.memory.devices) {
      if (memory.peak_live <= highest) continue;
      highest = memory.peak_live;
      answer = {false,
                fmt::format("The peak on {} was {} live{}. At most {} was reserved.",
                            PlaceName(job, a, device), SizeText(memory.peak_live),
                            StepText(a.profile, memory.peak_time), SizeText(memory.peak_reserved))};
      ListHoldings(a.profile, device, memory.at_peak, "Held by", *answer);
    }
  }
  return answer;
}

// The other ranks often fail because of the first.
std::optional<Answer> FirstRanksFailure(Job job) {
  std::optional<Answer> answer;
  int64_t earliest = INT64_MAX;
  for (const Analysis& a : job) {
    const std::optional<Failure>& failure = a.memory.last_failure;
    if (!failure || a.profile.OnCommonClock(failure->request.time) >= earliest) continue;
    earliest = a.profile.OnCommonClock(failure->request.time);
    answer = FailureAnswer(job, a, *failure);
  }
  return answer;
}

}  // namespace

std::vector<Answer> Answers(Job job) {
  if (std::optional<Answer> failure = FirstRanksFailure(job)) return {*failure, LeakAnswer(job)};
  if (std::optional<Answer> peak = PeakAnswer(job)) return {LeakAnswer(job), *peak};
  return {};
}

}  // namespace tarn::report
