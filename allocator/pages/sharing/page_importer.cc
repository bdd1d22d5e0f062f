#include "allocator/pages/sharing/page_importer.h"

namespace tarn {

Result<std::shared_ptr<ImportedPages>> PageImporter::Borrow(const Context& context,
                                                            const RemoteBlock& block) {
  const Key key{context.id, block.server, block.pages};
  if (std::shared_ptr<ImportedPages> open = Find(key, block.range)) return open;
  // With no lock, since the other process may be slow to answer.
  auto pages = std::make_shared<ImportedPages>(driver_);
  TARN_RETURN_IF_ERROR(pages->Open(block.server, block.range, context.device));
  const Guard guard(mutex_);
  for (const DeviceId peer : peers_[context.device]) TARN_RETURN_IF_ERROR(Grant(*pages, peer));
  std::erase_if(loans_, [](const auto& loan) { return loan.second.pages.expired(); });
  loans_.emplace(key, Loan{context.device, pages});
  return pages;
}

Status PageImporter::EnableAccess(DeviceId device, DeviceId peer) {
  const Guard guard(mutex_);
  peers_[device].insert(peer);
  for (const auto& [key, loan] : loans_) {
    const std::shared_ptr<ImportedPages> pages = loan.pages.lock();
    if (pages != nullptr && loan.device == device) TARN_RETURN_IF_ERROR(Grant(*pages, peer));
  }
  return {};
}

std::set<DeviceId> PageImporter::PeersOf(DeviceId device) {
  const Guard guard(mutex_);
  return peers_[device];
}

std::shared_ptr<ImportedPages> PageImporter::Find(const Key& key, Range block) {
  const Guard guard(mutex_);
  for (auto [loan, end] = loans_.equal_range(key); loan != end; ++loan) {
    std::shared_ptr<ImportedPages> pages = loan->second.pages.lock();
    if (pages != nullptr && pages->Holds(block)) return pages;
  }
  return nullptr;
}

// The pages may be on a third device, which the peer cannot reach.
Status PageImporter::Grant(ImportedPages& pages, DeviceId peer) {
  Status status = pages.GrantAccess(peer);
  if (status.code() == Code::kInvalidDevice) return {};
  return status;
}

}  // namespace tarn
