#include "allocator/profile/catalog.h"

namespace tarn {
namespace {

using profile::FrameId;
using profile::StringId;

// Hundreds of thousands of names, which only a program that puts a counter in them reaches.
constexpr size_t kMostDefinitionBytes = size_t{16} << 20;
constexpr std::string_view kOtherText = "(too many names)";

uint64_t KeyOf(StringId text, FrameId frame) {
  return static_cast<uint64_t>(text) << 32 | static_cast<uint64_t>(frame);
}

}  // namespace

StringId Catalog::Intern(std::string_view text) {
  const Guard guard(mutex_);
  return Find(text);
}

FrameId Catalog::Intern(FrameId caller, std::string_view frame, const CodePlace& place) {
  const Guard guard(mutex_);
  const profile::FrameRecord record{static_cast<FrameId>(frames_.size()),
                                    caller,
                                    Find(frame),
                                    Find(place.object),
                                    place.address,
                                    place.modified};
  const auto [entry, added] = frame_ids_.try_emplace(KeyOf(record.text, caller), record.id);
  if (added) encoder_.Add(frames_.emplace_back(record));
  return entry->second;
}

SiteId Catalog::Intern(Site site) {
  const Guard guard(mutex_);
  const uint64_t key = KeyOf(site.tag, site.stack);
  if (const auto found = site_ids_.find(key); found != site_ids_.end()) return found->second;
  if (sites_.size() == size_t{1} << kSiteBits) return {};
  sites_.push_back(site);
  return site_ids_[key] = static_cast<SiteId>(sites_.size() - 1);
}

SiteId Catalog::Intern(std::span<const char* const> frames) {
  FrameId stack{};
  for (size_t i = frames.size(); i-- > 0;) stack = Intern(stack, frames[i]);
  return Intern(Site{.stack = stack});
}

profile::OpRecord Catalog::Intern(const OpDescriptor& op) {
  const Guard guard(mutex_);
  const StringId name = Find(op.name.empty() ? "unnamed" : op.name);
  profile::OpRecord record{.name = name,
                           .kind = op.kind.empty() ? name : Find(op.kind),
                           .phase = Find(op.phase),
                           .shapes = Find(op.shapes),
                           .algorithm = Find(op.algorithm),
                           .activity = op.activity,
                           .storage = op.storage,
                           .compute = op.compute};
  std::string key;
  profile::AppendBytes(key, record);
  const auto [entry, added] =
      op_ids_.try_emplace(std::move(key), static_cast<profile::OpId>(op_ids_.size() + 1));
  record.id = entry->second;
  if (added) encoder_.Add(record);
  return record;
}

std::string_view Catalog::Text(StringId id) {
  const Guard guard(mutex_);
  return texts_[static_cast<size_t>(id)];
}

std::vector<std::string_view> Catalog::Frames(FrameId stack) {
  const Guard guard(mutex_);
  std::vector<std::string_view> frames;
  while (stack != FrameId()) {
    const profile::FrameRecord& frame = frames_[static_cast<size_t>(stack)];
    frames.emplace_back(texts_[static_cast<size_t>(frame.text)]);
    stack = frame.caller;
  }
  return frames;
}

Site Catalog::SiteOf(SiteId id) {
  const Guard guard(mutex_);
  const auto index = static_cast<size_t>(id);
  return index < sites_.size() ? sites_[index] : Site();
}

std::string Catalog::Definitions(size_t offset) {
  const Guard guard(mutex_);
  return std::string(encoder_.bytes().substr(offset));
}

StringId Catalog::Find(std::string_view text) {
  if (text.empty()) return {};
  if (const auto found = text_ids_.find(text); found != text_ids_.end()) return found->second;
  if (encoder_.bytes().size() > kMostDefinitionBytes && text != kOtherText) return Find(kOtherText);
  const std::string& kept = texts_.emplace_back(text);
  return text_ids_[kept] = encoder_.AddString(kept);
}

}  // namespace tarn
