#include "allocator/pages/sharing/imported_pages.h"

#include "allocator/driver/retry_once.h"

namespace tarn {

ImportedPages::~ImportedPages() {
  if (mapped_) RetryOnce([&] { return driver_.Unmap({addresses_.start, mapped_}); });
  if (addresses_.size) RetryOnce([&] { return driver_.ReleaseAddresses(addresses_); });
  for (const Borrowed& page : pages_) RetryOnce([&] { return driver_.ReleasePage(page.handle); });
}

Status ImportedPages::Open(ServerId server, Range block, DeviceId device) {
  constexpr std::string_view kMapping = "mapping the shared block";
  TARN_RETURN_IF_ERROR(Fetch(server, block));
  const Address first = pages_.front().home.start;
  const Bytes size = pages_.back().home.end() - first;
  TARN_RETURN_IF_ERROR(driver_.Check(driver_.ReserveAddresses(size, addresses_.start), kMapping));
  addresses_.size = size;
  for (const Borrowed& page : pages_) {
    const Range range{addresses_.start + mapped_, page.home.size};
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.Map(range, page.handle), kMapping));
    mapped_ += range.size;
  }
  return GrantAccess(device);
}

Status ImportedPages::GrantAccess(DeviceId device) {
  return driver_.Check(driver_.GrantAccess(addresses_, device),
                       "granting access to the shared block");
}

Status ImportedPages::Fetch(ServerId server, Range block) {
  constexpr const char* kSilent = "the process that shared the block does not answer";
  TARN_TRY(socket, PageSocket::Connect(server));
  if (!socket->Send({block}, Descriptor())) return {Code::kInvalidHandle, kSilent};
  while (pages_.empty() || pages_.back().home.end() < block.end()) {
    PageMessage answer;
    Descriptor descriptor;
    if (!socket->Receive(answer, descriptor)) return {Code::kInvalidHandle, kSilent};
    const auto failure = static_cast<Code>(answer.failure);
    if (failure == Code::kInvalidHandle) return {failure, "the shared block has been freed"};
    TARN_RETURN_IF_ERROR(driver_.Check(failure, "the other process was exporting a page"));
    PageHandle page{};
    TARN_RETURN_IF_ERROR(driver_.Check(driver_.ImportPage(descriptor, page), "importing a page"));
    pages_.push_back({page, answer.range});
  }
  return {};
}

}  // namespace tarn
