// The methods of Pool that pause and resume its pages.
#include "allocator/pool/pool.h"

namespace tarn {

Status Pool::RefuseAsPaused() const {
  return {Code::kNotPermitted, Title() + " is paused; resume it first"};
}

// A hit that has already passed the test still gets its block, as it would have a moment earlier.
void Pool::Shut() {
  serves_hits_.store(false);
  gate_.Shut();
}

bool Pool::TryOpen() {
  const Guard guard(mutex_);
  if (pages_->is_paused()) return false;
  gate_.Open();
  serves_hits_.store(has_fast_path_);
  return true;
}

// The live blocks, and the freed ones that a graph may read without having written them. What
// graphs reuse among their nodes is left out. The pool is shut, so its frees come to an end.
std::vector<Extent> Pool::ListContents() {
  std::vector<Extent> extents = caches_.ListLive();
  transit_.AwaitPasses();
  pending().ListHeld(extents);
  return extents;
}

Status Pool::PausePages(PauseMode mode, const CopyStream& stream, Bytes host_limit) {
  const Guard guard(mutex_);
  const Duration start = driver_.Now();
  const uint64_t pages = pages_->table().pages().size();
  // Bytes that are not in the list come back with any contents.
  NoteUnzeroedFree();
  Status status = pages_->pauser()->Pause(mode, ListContents(), stream, host_limit);
  UpdateAccount();
  if (!pages_->is_paused()) return status;
  account_.Book(PoolEvent::Kind::kPagesReleased, settled(), pages, driver_.Now() - start);
  return status;
}

Status Pool::ResumePages(const CopyStream& stream) {
  const Guard guard(mutex_);
  if (!pages_->is_paused()) return {};  // A reset has emptied the pool.
  const Duration start = driver_.Now();
  TARN_RETURN_IF_ERROR(pages_->pauser()->Resume(ListContents(), stream));
  UpdateAccount();
  account_.Book(PoolEvent::Kind::kPagesCreated, settled(), pages_->table().pages().size(),
                driver_.Now() - start);
  return {};
}

Result<bool> Pool::ReadPaused(Range from, void* to) {
  const Guard guard(mutex_);
  if (!pages_->is_paused()) return false;
  TARN_RETURN_IF_ERROR(pages_->pauser()->Read(from, to));
  return true;
}

Status Pool::ReleaseHostBuffers() {
  const Guard guard(mutex_);
  if (pages_->pauser() == nullptr) return {};
  HostCopy& copy = pages_->pauser()->copy();
  if (!copy.empty() && ListContents().empty()) copy.Forget();
  Status status = copy.ReleaseUnused();
  UpdateAccount();
  return status;
}

}  // namespace tarn
