// What every message, table and timeline calls a stream or an operator.
#ifndef TARN_ALLOCATOR_PROFILE_FORMAT_LABELS_H_
#define TARN_ALLOCATOR_PROFILE_FORMAT_LABELS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "allocator/profile/format/records.h"

namespace tarn::profile {

// `name` is the one that the program gave it, if any.
inline std::string StreamLabel(uint64_t id, std::string_view name) {
  if (!name.empty()) return std::string(name);
  if (id == kNoStreamId) return "no stream";
  if (id == kGraphsStreamId) return "a capturing stream";
  return "stream " + std::to_string(id);
}

// A framework's operator, and the part of the model that ran it. Either may be unknown.
struct OperatorLabel {
  // The innermost frame of a call stack may be this and then a label's text, in place of a line.
  static constexpr std::string_view kFramePrefix = "operator: ";
  static constexpr std::string_view kSeparator = " in ";

  static OperatorLabel OfFrame(std::string_view frame) {
    if (!frame.starts_with(kFramePrefix)) return {};
    frame.remove_prefix(kFramePrefix.size());
    const size_t separator = frame.find(kSeparator);
    if (separator == std::string_view::npos) return {frame, {}};
    return {frame.substr(0, separator), frame.substr(separator + kSeparator.size())};
  }

  // An op that CUPTI saw has the operator as its kind, and the label's text as its name.
  static OperatorLabel OfOp(std::string_view name, std::string_view kind) {
    if (!name.starts_with(kind) || !name.substr(kind.size()).starts_with(kSeparator)) return {};
    return {kind, name.substr(kind.size() + kSeparator.size())};
  }

  void AppendTo(std::string& text) const {
    text.append(name);
    if (!module.empty()) text.append(kSeparator).append(module);
  }

  std::string_view name;    // Such as "aten::linear".
  std::string_view module;  // Such as "Model.layers.3.mlp".
};

}  // namespace tarn::profile

#endif  // TARN_ALLOCATOR_PROFILE_FORMAT_LABELS_H_
