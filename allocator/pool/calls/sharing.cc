#include "allocator/pool/calls/sharing.h"

#include <fmt/format.h>

#include <functional>
#include <random>
#include <string>
#include <utility>

#include "allocator/pool/calls/inventory.h"

namespace tarn {

Result<SharedBlock> Sharing::Export(Address address) {
  Address allocation = address;
  if (const std::shared_ptr<Pool> pool = state_.pools.Containing(address)) {
    if (pool->location() == kHost) {
      return Status(Code::kInvalidValue,
                    pool->is_overflow()
                        ? "the block has overflowed to host memory, which cannot be shared"
                        : "pinned host memory cannot be shared");
    }
    const std::optional<LiveBlock> block = BlockAround(state_, address);
    if (!block) {
      return Status(Code::kInvalidValue,
                    fmt::format("{:#x} is not in a live block", address.value()));
    }
    if (pool->options().backing == Backing::kMapped) {
      if (!pool->can_share_pages()) {
        return Status(Code::kNotSupported,
                      "this device cannot share mapped pages; allocate the block from a pool with "
                      "the option backing=plain");
      }
      const Gate::Pass pass = pool->Touch();
      if (!pass) return pool->RefuseAsPaused();
      TARN_TRY(server, Serve());
      TARN_TRY(pages, IdentifyPages(block->span));
      state_.shards.FindLive(block->span.start, [](Shard&, Cache& cache, Cache::LiveEntry& entry) {
        cache.MarkExported(entry);
      });
      return SharedBlock{.offset = address - block->span.start,
                         .mapped = {block->span, *server, *pages}};
    }
    allocation = pool->PageStart(address);
  }
  SharedBlock shared{.offset = address - allocation};
  Driver& driver = state_.driver;
  TARN_RETURN_IF_ERROR(
      driver.Check(driver.ExportPlain(allocation, shared.allocation), "sharing the block"));
  return shared;
}

Result<Address> Sharing::Import(const Context& context, const SharedBlock& shared) {
  Driver& driver = state_.driver;
  Opened opened{context};
  Address start;
  if (shared.mapped.range.size) {
    TARN_TRY(pages, importer_.Borrow(context, shared.mapped));
    opened.pages = std::move(*pages);
    start = opened.pages->Here(shared.mapped.range.start);
  } else {
    TARN_RETURN_IF_ERROR(driver.Check(driver.ImportPlain(context, shared.allocation, start),
                                      "opening the shared block"));
    opened.allocation = start;
  }
  const Guard guard(mutex_);
  return opened_.emplace(start + shared.offset, std::move(opened))->first;
}

Status Sharing::Close(Address address) {
  auto entry = [&] {
    const Guard guard(mutex_);
    return opened_.extract(address);
  }();
  if (entry.empty()) {
    return {Code::kInvalidValue, fmt::format("{:#x} is not an open shared block", address.value())};
  }
  Status status = Unmap(entry.mapped());
  if (status.ok()) return {};
  const Guard guard(mutex_);
  opened_.insert(std::move(entry));
  return status;
}

void Sharing::StopServing() {
  std::unique_ptr<PageServer> outlives_the_lock;
  const Guard guard(mutex_);
  outlives_the_lock = std::move(server_);
}

Result<ServerId> Sharing::Serve() {
  const Guard guard(mutex_);
  if (server_ != nullptr) return server_->id();
  std::random_device random;
  const ServerId id{std::uniform_int_distribution<uint64_t>()(random)};
  TARN_TRY(listener, PageSocket::Listen(id));
  server_ = std::make_unique<PageServer>(
      state_.driver, id, std::move(*listener),
      [this](Range range) { return FindBlock(state_, range.start).span == range; });
  return id;
}

// An address may be given another page, while a process still has the old one mapped.
Result<uint64_t> Sharing::IdentifyPages(Range block) {
  Driver& driver = state_.driver;
  std::string all;
  for (Range mapping{block.start, Bytes()}; mapping.end() < block.end();) {
    uint64_t id = 0;
    TARN_RETURN_IF_ERROR(
        driver.Check(driver.IdentifyMapping(mapping.end(), mapping, id), "sharing the block"));
    all += fmt::format("{:x}:{:x},", mapping.start.value(), id);
  }
  return std::hash<std::string>()(all);
}

// Borrowed pages go with their last owner, so for them this is only the wait that unmapping lacks.
Status Sharing::Unmap(const Opened& opened) {
  Driver& driver = state_.driver;
  if (opened.pages == nullptr) {
    return driver.Check(driver.CloseImport(opened.allocation), "closing the shared block");
  }
  DeviceSet users = Only(opened.context.device);
  for (const DeviceId peer : importer_.PeersOf(opened.context.device)) users |= Only(peer);
  const std::optional<Graphs::Permit> permit = state_.graphs.TryPermit(users);
  if (!permit) return {Code::kCaptureUnsupported, "a shared block cannot be closed in a capture"};
  TARN_RETURN_IF_ERROR(callers_.AdmitActive(users));
  return state_.contexts.Synchronize(users);
}

}  // namespace tarn
