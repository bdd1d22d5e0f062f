// Puts what holds memory, or makes it grow, in the words of an answer.
#ifndef TARN_TOOLS_REPORT_DOCUMENT_HOLDERS_H_
#define TARN_TOOLS_REPORT_DOCUMENT_HOLDERS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "allocator/profile/format/labels.h"
#include "tools/report/analysis/analysis.h"
#include "tools/report/table/table.h"

namespace tarn::report {

std::string SizeText(double bytes);
std::string CountText(uint64_t count, const std::string& noun);

// Printable, and short enough for a sentence.
std::string FrameText(const std::string& frame);

// Printable: the first frames of a call stack, or failing that the tag. Empty with neither.
std::string OriginText(const Profile& profile, profile::StringId tag, profile::FrameId stack);

// Empty unless a framework named the stack's operator or module. It refers to the profile's text.
profile::OperatorLabel OperatorOf(const Profile& profile, profile::FrameId stack);

// One name for a part of every layer: "Model.layers.3.mlp" gives "Model.layers.*.mlp". A number at
// the end stays, since the members of an nn.Sequential have no other name.
std::string InEveryLayer(std::string_view module);

// What stands for a call site that was not recorded.
std::string NoSiteText(const Profile& profile);

struct Holder {
  std::string origin;
  uint64_t blocks = 0;
  double bytes = 0;
};

// Sums those of one origin, and adds the largest few to `answer` under `label`, and then the rest
// as one.
void ListHolders(const std::vector<Holder>& holders, const std::string& label, Answer& answer);

// The same for live blocks, with the option that gives call sites if none has one.
void ListHoldings(const Profile& profile, uint32_t device, const std::vector<Holding>& holdings,
                  const std::string& label, Answer& answer);

}  // namespace tarn::report

#endif  // TARN_TOOLS_REPORT_DOCUMENT_HOLDERS_H_
