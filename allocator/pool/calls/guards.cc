#include "allocator/pool/calls/guards.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "allocator/driver/retry_once.h"

namespace tarn {
namespace {

constexpr uint8_t kGuardByte = 0xAB;
constexpr size_t kReportsKept = 16;

using GuardBytes = std::array<uint8_t, Guards::kBoth.count()>;

std::array<Range, 2> GuardsOf(const BlockInfo& block) {
  const Bytes back = RoundUp(block.size, kAlignment) - block.size + Guards::kBoth - Guards::kFront;
  return {{{block.start - Guards::kFront, Guards::kFront}, {block.start + block.size, back}}};
}

}  // namespace

Status Guards::Arm(const BlockInfo& block, const Context& context) {
  const Record record{block, context};
  TARN_RETURN_IF_ERROR(Write(record));
  in_use_.store(true);
  const Guard guard(mutex_);
  records_[block.start] = record;
  return {};
}

Address Guards::SpanStart(Address address) {
  if (!in_use_.load()) return address;
  const Guard guard(mutex_);
  return records_.contains(address) ? address - kFront : address;
}

// A driver that fails here fails the program's next call too, which can say so.
void Guards::Retire(Address address, Poisoned poisoned) {
  const Guard guard(mutex_);
  const auto node = records_.extract(address);
  if (!node) return;
  const auto& [block, context, is_armed] = node.mapped();
  if (!is_armed) return;
  (void)Inspect(node.mapped());
  const Result<StreamHandle> stream = contexts_.ServiceStream(context);
  if (poisoned == Poisoned::kYes || !stream.ok()) return;
  // The block may not be reused while the poison is still on its way.
  if (driver_.Fill({block.start, block.size}, kPoison, *stream) == Code::kOk) {
    RetryOnce([&] { return driver_.SynchronizeStream(*stream); });
  }
}

Status Guards::CheckAll() {
  const Guard guard(mutex_);
  for (const auto& [address, record] : records_) TARN_RETURN_IF_ERROR(Inspect(record));
  if (damaged_ == 0) return {};
  std::string report = fmt::format("{}", fmt::join(damage_, "\n"));
  if (damaged_ > damage_.size()) report += fmt::format("\nand {} more", damaged_ - damage_.size());
  damage_.clear();
  damaged_ = 0;
  return {Code::kIllegalAddress, std::move(report)};
}

void Guards::Disarm(PoolId pool) {
  const Guard guard(mutex_);
  for (auto& [address, record] : records_) {
    if (record.block.pool != pool) continue;
    (void)Inspect(record);
    record.is_armed = false;
  }
}

// A block whose guards cannot be written goes without.
void Guards::Rearm(PoolId pool) {
  const Guard guard(mutex_);
  for (auto& [address, record] : records_) {
    if (record.block.pool == pool && !record.is_armed) record.is_armed = Write(record).ok();
  }
}

void Guards::Forget(PoolId pool) {
  const Guard guard(mutex_);
  std::erase_if(records_, [&](const auto& entry) { return entry.second.block.pool == pool; });
}

Status Guards::Write(const Record& record) {
  TARN_TRY(stream, contexts_.ServiceStream(record.context));
  GuardBytes bytes;
  bytes.fill(kGuardByte);
  for (const Range& range : GuardsOf(record.block)) {
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.Write(bytes.data(), range, *stream), "writing guard bytes"));
  }
  return {};
}

// Damaged guards are written again, so that each fault is reported once.
Status Guards::Inspect(const Record& record) {
  if (!record.is_armed) return {};
  const BlockInfo& block = record.block;
  TARN_TRY(stream, contexts_.ServiceStream(record.context));
  const uint64_t damaged_before = damaged_;
  for (const Range& range : GuardsOf(block)) {
    GuardBytes bytes;
    bytes.fill(kGuardByte);
    TARN_RETURN_IF_ERROR(
        driver_.Check(driver_.Read(range, bytes.data(), *stream), "reading guard bytes"));
    const auto* const wrong =
        std::ranges::find_if(bytes, [](uint8_t b) { return b != kGuardByte; });
    if (wrong == bytes.end()) continue;
    const int64_t offset =
        static_cast<int64_t>((range.start - block.start).count()) + (wrong - bytes.begin());
    const std::string tag = observer_.TagOf(block.label);
    std::string report = fmt::format(
        "{}: byte {} of the {}-byte block at {:#x} was written; {}",
        offset < 0 ? "underrun" : "overrun", offset, block.size.count(), block.start.value(),
        tag.empty() ? "it has no tag" : fmt::format("its tag is '{}'", tag));
    (void)std::fprintf(stderr, "tarn: %s\n", report.c_str());
    if (++damaged_ <= kReportsKept) damage_.push_back(std::move(report));
  }
  return damaged_ == damaged_before ? Status() : Write(record);
}

}  // namespace tarn
