#include "allocator/pool/calls/sharing.h"

#include <fmt/format.h>

#include "allocator/pool/calls/inventory.h"

namespace tarn {

Result<SharedBlock> Sharing::Export(Address address) {
  Address allocation = address;
  if (const std::shared_ptr<Pool> pool = services_.pools.Containing(address)) {
    if (pool->device() == kHost) {
      return Status(Code::kInvalidValue, "pinned host memory cannot be shared");
    }
    if (pool->options().backing == Backing::kMapped) {
      return Status(Code::kNotSupported,
                    "CUDA cannot share mapped pages this way; allocate the block from a pool with "
                    "the option backing=plain");
    }
    if (!BlockAround(services_, *pool, address)) {
      return Status(Code::kInvalidValue,
                    fmt::format("{:#x} is not in a live block", address.value()));
    }
    allocation = pool->PageStart(address);
  }
  SharedBlock shared{.offset = address - allocation};
  Driver& driver = services_.driver;
  TARN_RETURN_IF_ERROR(
      driver.Check(driver.ExportPlain(allocation, shared.allocation), "sharing the block"));
  return shared;
}

Result<Address> Sharing::Import(const Context& context, const SharedBlock& shared) {
  Driver& driver = services_.driver;
  Address allocation;
  TARN_RETURN_IF_ERROR(driver.Check(driver.ImportPlain(context, shared.allocation, allocation),
                                    "opening the shared block"));
  const Guard guard(mutex_);
  return allocation_of_.emplace(allocation + shared.offset, allocation)->first;
}

Status Sharing::Close(Address address) {
  const Guard guard(mutex_);
  const auto found = allocation_of_.find(address);
  if (found == allocation_of_.end()) {
    return {Code::kInvalidValue, fmt::format("{:#x} is not an open shared block", address.value())};
  }
  Driver& driver = services_.driver;
  TARN_RETURN_IF_ERROR(driver.Check(driver.CloseImport(found->second), "closing the shared block"));
  allocation_of_.erase(found);
  return {};
}

}  // namespace tarn
