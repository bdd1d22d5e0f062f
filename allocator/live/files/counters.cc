#include "allocator/live/files/counters.h"

#include <fmt/format.h>

#include <type_traits>

#include "allocator/base/digest.h"

namespace tarn::live {
namespace {

// The last letter changes with the layout of anything in the file.
constexpr std::string_view kCountersMagic = "TARNTOP1";

// The file has the magic, this, the rows, and a checksum of all those.
struct Header {
  Counters::Process process;
  uint64_t pools = 0;
  uint64_t streams = 0;
  uint64_t tags = 0;
};

static_assert(kMostRows * (sizeof(PoolRow) + 2 * sizeof(GroupRow)) + 1024 < kMostCounterBytes);

template <typename Item>
void Append(std::string& bytes, const Item* items, size_t count) {
  static_assert(std::has_unique_object_representations_v<Item>);
  if (count != 0) bytes.append(reinterpret_cast<const char*>(items), count * sizeof(Item));
}

template <typename Item>
bool Take(std::string_view& bytes, Item& item) {
  if (bytes.size() < sizeof(Item)) return false;
  bytes.copy(reinterpret_cast<char*>(&item), sizeof(Item));
  bytes.remove_prefix(sizeof(Item));
  return true;
}

template <typename Row>
bool TakeRows(std::string_view& bytes, uint64_t count, std::vector<Row>& rows) {
  while (rows.size() < count) {
    if (!Take(bytes, rows.emplace_back())) return false;
  }
  return true;
}

}  // namespace

std::string Encode(const Counters& counters) {
  const Header header{counters.process, counters.pools.size(), counters.streams.size(),
                      counters.tags.size()};
  std::string bytes(kCountersMagic);
  Append(bytes, &header, 1);
  Append(bytes, counters.pools.data(), counters.pools.size());
  Append(bytes, counters.streams.data(), counters.streams.size());
  Append(bytes, counters.tags.data(), counters.tags.size());
  const uint64_t sum = Digest(bytes);
  Append(bytes, &sum, 1);
  return bytes;
}

Result<Counters> Decode(std::string_view bytes) {
  const std::string_view family = kCountersMagic.substr(0, kCountersMagic.size() - 1);
  if (bytes.size() > family.size() && bytes.starts_with(family) &&
      !bytes.starts_with(kCountersMagic)) {
    return Status(Code::kNotSupported, "another version of Tarn wrote it");
  }
  std::string_view rest = bytes.substr(std::min(bytes.size(), kCountersMagic.size()));
  Header header;
  Counters counters;
  uint64_t sum = 0;
  if (!Take(rest, header) || !TakeRows(rest, header.pools, counters.pools) ||
      !TakeRows(rest, header.streams, counters.streams) ||
      !TakeRows(rest, header.tags, counters.tags) || !Take(rest, sum) || !rest.empty() ||
      sum != Digest(bytes.substr(0, bytes.size() - sizeof(sum)))) {
    return Status(Code::kInvalidValue, "it is damaged");
  }
  counters.process = header.process;
  return counters;
}

std::string UuidText(const std::array<uint8_t, 16>& uuid) {
  std::string text = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", uuid[i]);
  }
  return text;
}

}  // namespace tarn::live
