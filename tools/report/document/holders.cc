#include "tools/report/document/holders.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>

#include "tools/report/table/cell_text.h"
#include "tools/report/table/screen_text.h"

namespace tarn::report {
namespace {

// So that a failure and a leak fit on one screen. The tables have the rest.
constexpr size_t kHoldersListed = 3;
constexpr size_t kFramesNamed = 3;
constexpr size_t kLongestFrame = 90;

// Of "/src/train.py:12 in step" it keeps "train.py:12".
std::string CallerText(const std::string& frame) {
  const size_t function = frame.find(" in ", frame.find(':'));
  if (function == std::string::npos) return FrameText(frame);
  const std::string place = frame.substr(0, function);
  return FrameText(place.substr(place.rfind('/') + 1));
}

}  // namespace

std::string SizeText(double bytes) { return CellText(bytes, Unit::kBytes); }

std::string CountText(uint64_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string FrameText(const std::string& frame) {
  return CutMiddle(BriefFrame(frame), kLongestFrame);
}

std::string OriginText(const Profile& profile, profile::StringId tag, profile::FrameId stack) {
  std::vector<std::string> frames = profile.Stack(stack, kFramesNamed);
  if (!frames.empty()) {
    std::string text = FrameText(frames.front());
    for (size_t i = 1; i < frames.size(); ++i)
      text.append(i == 1 ? ", from " : ", ").append(CallerText(frames[i]));
    return text;
  }
  const std::string name = profile.Text(tag);
  return name.empty() ? "" : "scope " + CutMiddle(Printable(name), kLongestFrame);
}

profile::OperatorLabel OperatorOf(const Profile& profile, profile::FrameId stack) {
  if (static_cast<size_t>(stack) >= profile.frames.size()) return {};
  const auto text = static_cast<size_t>(profile.frames[static_cast<size_t>(stack)].text);
  return profile::OperatorLabel::OfFrame(text < profile.strings.size() ? profile.strings[text]
                                                                       : "");
}

std::string InEveryLayer(std::string_view module) {
  std::string name;
  for (size_t dot = 0; (dot = module.find('.')) != std::string_view::npos;
       module.remove_prefix(dot + 1)) {
    const bool is_number = dot != 0 && module.find_first_not_of("0123456789") == dot;
    name.append(is_number ? "*" : module.substr(0, dot)).push_back('.');
  }
  return name.append(module);
}

std::string NoSiteText(const Profile& profile) {
  const bool is_python =
      std::ranges::any_of(profile.frames, [&](const profile::FrameRecord& frame) {
        return profile.Text(frame.text).find(".py:") != std::string::npos;
      });
  return is_python ? "no Python line" : "no call site";
}

void ListHolders(const std::vector<Holder>& holders, const std::string& label, Answer& answer) {
  std::map<std::string, Holder> by_origin;
  for (const auto& [origin, blocks, bytes] : holders) {
    Holder& sum = by_origin[origin];
    sum = {origin, sum.blocks + blocks, sum.bytes + bytes};
  }
  std::vector<Holder> sums;
  sums.reserve(by_origin.size());
  for (const auto& [origin, sum] : by_origin) sums.push_back(sum);
  std::ranges::stable_sort(sums, std::greater(), &Holder::bytes);

  double rest = 0;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (i >= kHoldersListed) {
      rest += sums[i].bytes;
      continue;
    }
    answer.details.push_back(
        {i == 0 ? label : "", SizeText(sums[i].bytes),
         fmt::format("{} ({})", sums[i].origin.empty() ? "no call site" : sums[i].origin,
                     CountText(sums[i].blocks, "block"))});
  }
  if (sums.size() <= kHoldersListed) return;
  answer.details.push_back({"", SizeText(rest), CountText(sums.size() - kHoldersListed, "other")});
}

void ListHoldings(const Profile& profile, uint32_t device, const std::vector<Holding>& holdings,
                  const std::string& label, Answer& answer) {
  const std::string unknown = NoSiteText(profile);
  std::map<std::pair<profile::StringId, profile::FrameId>, std::string> origins;
  std::vector<Holder> holders;
  for (const Holding& held : holdings) {
    const auto [known, added] = origins.try_emplace({held.tag, held.stack});
    if (added) known->second = OriginText(profile, held.tag, held.stack);
    std::string origin = known->second;
    if (origin.empty()) {
      origin = unknown + ", on " +
               CutMiddle(Printable(profile.StreamName({device, held.stream})), kLongestFrame);
    }
    holders.push_back({origin, held.blocks, static_cast<double>(held.bytes)});
  }
  ListHolders(holders, label, answer);
  if (!holdings.empty() && profile.frames.size() == 1) {
    answer.details.push_back({"For lines", "", "record with TARN_OPTIONS=profile=FILE,stacks=16"});
  }
}

}  // namespace tarn::report
