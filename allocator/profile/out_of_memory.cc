#include "allocator/profile/out_of_memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "allocator/base/size_text.h"
#include "allocator/profile/advice.h"
#include "allocator/profile/format/labels.h"
#include "allocator/profile/label_parts.h"

namespace tarn {
namespace {

constexpr size_t kRowsShown = 4;
constexpr size_t kTensorRowsShown = 6;
constexpr size_t kFramesShown = 3;
constexpr size_t kNameLength = 48;
constexpr size_t kFrameLength = 96;
constexpr const char* kUnknownSite = "unknown";

// Keeps both ends, where a path has its file and a symbol its offset.
std::string Shortened(std::string_view text, size_t length) {
  if (text.size() <= length) return std::string(text);
  const auto boundary = [&](size_t at) {
    while (at > 0 && (text[at] & 0xC0) == 0x80) --at;  // Inside a UTF-8 character.
    return at;
  };
  return fmt::format("{}...{}", text.substr(0, boundary(length / 2 - 3)),
                     text.substr(boundary(text.size() - length / 2)));
}

std::string StreamText(StreamId stream, const std::map<StreamId, std::string>& names) {
  const auto name = names.find(stream);
  return profile::StreamLabel(static_cast<uint64_t>(stream),
                              name == names.end() ? "" : Shortened(name->second, kNameLength));
}

// The largest few of some sums.
template <typename Key>
class Ranking {
 public:
  void Add(const Key& key, Bytes size, uint64_t blocks = 0) {
    if (!size) return;
    sums_[key].size += size;
    sums_[key].blocks += blocks;
  }
  bool HasOtherThan(const Key& key) const { return sums_.size() > sums_.count(key); }

  std::string Format(std::string_view title, const std::function<std::string(Key)>& name,
                     size_t rows = kRowsShown) const {
    if (sums_.empty()) return {};
    std::multimap<Bytes, Key, std::greater<>> order;
    for (const auto& [key, sum] : sums_) order.emplace(sum.size, key);
    std::string text = fmt::format("\n{}:", title);
    Sum rest;
    size_t rank = 0;
    for (const auto& [size, key] : order) {
      const Sum& sum = sums_.at(key);
      if (rank++ < rows) {
        text += Row(sum, name(key));
      } else {
        rest = {rest.size + sum.size, rest.blocks + sum.blocks};
      }
    }
    return rest.size ? text + Row(rest, fmt::format("{} more", rank - rows)) : text;
  }

 private:
  struct Sum {
    Bytes size;
    uint64_t blocks = 0;
  };

  static std::string Row(const Sum& sum, std::string_view name) {
    const std::string blocks =
        sum.blocks == 0 ? "" : fmt::format(" in {} block{}", sum.blocks, sum.blocks > 1 ? "s" : "");
    return fmt::format("\n  {:>10}{}: {}", FormatSize(sum.size), blocks, name);
  }

  std::map<Key, Sum> sums_;
};

std::string Reason(const FailedRequest& request, const MemoryMap& map) {
  if (request.size > map.capacity) return "that is more than there is";
  std::string reason =
      request.stopped_by_limit
          ? fmt::format("the pool's limit is {}", FormatSize(map.pools.front().limit))
          : fmt::format("{} of {} is free", FormatSize(map.device_free), FormatSize(map.capacity));
  if (request.headroom && !request.stopped_by_limit) {
    reason += fmt::format(", with a headroom of {}", FormatSize(request.headroom));
  }
  if (request.timed_out) reason += ", and `timeout` ended the wait for pending frees";
  if (request.capture_in_progress) reason += ", and a capture is in progress";
  return reason;
}

std::string PoolName(const PoolMap& pool) {
  return pool.name.empty() ? fmt::format("pool {}", static_cast<uint32_t>(pool.id))
                           : Shortened(pool.name, kNameLength);
}

std::string PoolLine(const PoolMap& pool) {
  Bytes live;
  Bytes pending;
  for (const LiveGroup& group : pool.live) live += group.size;
  for (const PendingGroup& group : pool.pending) pending += group.size;
  std::string text = fmt::format("{} ({} live, {} pending, {} kept for graphs, {} idle",
                                 PoolName(pool), FormatSize(live), FormatSize(pending),
                                 FormatSize(pool.graphs), FormatSize(pool.idle));
  if (pool.idle) text += fmt::format(" in pieces of up to {}", FormatSize(pool.largest_idle));
  return text + ")";
}

std::string StackText(profile::FrameId stack, Catalog& catalog, size_t length = kFrameLength) {
  std::vector<std::string_view> frames = catalog.Frames(stack);
  // A line that every layer runs would otherwise fill the list.
  std::erase_if(frames, [](std::string_view frame) {
    return frame.starts_with(profile::OperatorLabel::kFramePrefix);
  });
  if (frames.empty()) return kUnknownSite;
  std::string text = Shortened(frames.front(), length);
  for (size_t i = 1; i < std::min(frames.size(), kFramesShown); ++i) {
    text += "\n               from " + Shortened(frames[i], length);
  }
  return text;
}

}  // namespace

std::string ExplainOutOfMemory(const FailedRequest& request, const MemoryMap& map, Catalog& catalog,
                               const std::map<StreamId, std::string>& stream_names) {
  Ranking<const PoolMap*> pools;
  Ranking<const PoolMap*> paused;
  Ranking<profile::StringId> tags;
  Ranking<std::string> stacks;
  Ranking<StreamId> streams;
  Ranking<StreamId> pending;
  for (const PoolMap& pool : map.pools) {
    pools.Add(&pool, pool.reserved);
    paused.Add(&pool, pool.paused);
    for (const LiveGroup& group : pool.live) {
      const Site site = catalog.SiteOf(LabelParts::Of(group.label).site);
      tags.Add(site.tag, group.size, group.blocks);
      stacks.Add(StackText(site.stack, catalog), group.size, group.blocks);
      streams.Add(group.stream, group.size, group.blocks);
    }
    for (const PendingGroup& group : pool.pending) pending.Add(group.stream, group.size);
  }
  const auto stream_text = [&](StreamId stream) { return StreamText(stream, stream_names); };

  std::string text = fmt::format(
      "{} on {} for {}{}: {}", request.timed_out ? "timed out waiting" : "out of memory",
      PlaceText(request.device), FormatSize(request.size),
      request.stream == kNoStream ? "" : " on " + stream_text(request.stream),
      Reason(request, map));
  text += pools.Format("Held by Tarn", [](const PoolMap* pool) { return PoolLine(*pool); });
  text += paused.Format("Paused, and so not on the device", [](const PoolMap* pool) {
    return fmt::format("{} ({} kept on the host)", PoolName(*pool), FormatSize(pool->host_copy));
  });
  if (map.overflow.limit) {
    text += fmt::format("\nOverflowed to the host: {} of the {} allowed; the host can give {} more",
                        FormatSize(map.overflow.reserved), FormatSize(map.overflow.limit),
                        FormatSize(map.overflow.host_room));
  }
  if (tags.HasOtherThan({})) {
    text += tags.Format("Live, by tag", [&](profile::StringId tag) {
      return tag == profile::StringId() ? "no tag" : Shortened(catalog.Text(tag), kFrameLength);
    });
  }
  const bool has_sites = stacks.HasOtherThan(kUnknownSite);
  if (has_sites) text += stacks.Format("Live, by call site", std::identity());
  text += streams.Format("Live, by stream", stream_text);
  text += pending.Format("Pending, behind the work of", [&](StreamId stream) {
    return stream == kNoStream ? "the whole device" : stream_text(stream);
  });
  const Shortfall lack(request, map);
  text += fmt::format("\nHeld outside Tarn: {}\nWhat would help:", FormatSize(lack.outside));
  for (const std::string& remedy : Advise(request, map)) text += "\n  - " + remedy;
  if (lack.live >= lack.missing && !has_sites) {
    text += "\nTo see which calls hold the live blocks, run with TARN_OPTIONS=stacks=16.";
  }
  return text;
}

std::string ExplainTensors(std::span<const Tensor> tensors, DeviceId device, Catalog& catalog) {
  Ranking<SiteId> sites;
  for (const Tensor& tensor : tensors) {
    if (tensor.device == device && !tensor.is_paused) sites.Add(tensor.site, tensor.size, 1);
  }
  const auto name = [&](SiteId site) -> std::string {
    if (site == kUntraced) return "small tensors, from any line";
    if (site == SiteId()) return "the backward pass, or another C++ thread";
    return StackText(catalog.SiteOf(site).stack, catalog, SIZE_MAX);
  };
  return sites.Format("Live tensors, by Python line", name, kTensorRowsShown);
}

}  // namespace tarn
