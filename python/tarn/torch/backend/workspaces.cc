#include "workspaces.h"

#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "segment_source.h"

namespace tarn::pytorch {
namespace {

// Each exported function that makes a workspace has this in its name, as getCurrentCUDABlasHandle
// does, and is at most three calls from the allocator. Those of a tensor are all further.
constexpr std::string_view kBlasMark = "CUDABlas";
constexpr size_t kBlasDepth = 3;

bool IsInBlasFunction(void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_sname != nullptr &&
         std::string_view(info.dli_sname).find(kBlasMark) != std::string_view::npos;
}

bool IsCalledForBlas(const void* caller) {
  std::array<void*, 16> frames{};
  const std::span stack(frames.data(), backtrace(frames.data(), frames.size()));
  const std::span callers(std::ranges::find(stack, caller), stack.end());
  return std::ranges::any_of(callers.first(std::min(callers.size(), kBlasDepth)), IsInBlasFunction);
}

}  // namespace

// Naming a function takes a search of its library's symbols, so each caller is judged once.
bool Workspaces::IsAskedBy(const void* caller) {
  if (caller == nullptr) return false;
  const std::optional<bool> known = callers_.withLock([&](const auto& callers) {
    const auto found = callers.find(caller);
    return found != callers.end() ? std::optional(found->second) : std::nullopt;
  });
  if (known) return *known;
  const bool is_blas = IsCalledForBlas(caller);
  callers_.withLock([&](auto& callers) { callers[caller] = is_blas; });
  return is_blas;
}

void* Workspaces::Lend(const Block& block, const std::vector<MempoolId_t>& owners,
                       DevicePool& pool) {
  Block lent = block;
  lent.address = loans_.withLock([&](std::vector<Loan>& loans) -> void* {
    for (Loan& loan : loans) {
      const bool suits = loan.block.device == block.device && loan.block.stream == block.stream &&
                         loan.block.size() == block.size() && loan.owners == owners;
      if (suits && !std::exchange(loan.is_out, true)) return loan.block.address;
    }
    return nullptr;
  });
  if (lent.address != nullptr) return lent.address;
  const c10::cuda::CUDAStreamCaptureModeGuard as_for_any_segment(cudaStreamCaptureModeRelaxed);
  lent.address = SegmentSource::FromTarn(pool, block.size(), nullptr);
  if (lent.address == nullptr) return nullptr;
  loans_.withLock([&](auto& loans) { loans.push_back({lent, owners}); });
  return lent.address;
}

bool Workspaces::TakeBack(const void* address) {
  return loans_.withLock([&](std::vector<Loan>& loans) {
    const auto loan =
        std::ranges::find(loans, address, [](const Loan& each) { return each.block.address; });
    return loan != loans.end() && std::exchange(loan->is_out, false);
  });
}

}  // namespace tarn::pytorch
