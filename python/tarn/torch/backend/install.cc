// The functions that tarn.torch calls.
#include <exception>
#include <string>
#include <vector>

#include "backend.h"
#include "call_sites.h"
#include "fork.h"
#include "interrupts.h"
#include "pinned_allocator.h"
#include "pressure.h"

namespace tarn::pytorch {
namespace {

CallSites* installed_sites = nullptr;
Backend* installed_backend = nullptr;

Region* RegionOrNull(const char* name) {
  return name != nullptr ? &installed_backend->FindRegion(name) : nullptr;
}

// Returns null, or the message of what `call` threw, which lasts until the thread's next one.
template <typename Call>
const char* FailureOf(Call call) noexcept {
  thread_local std::string message;
  try {
    call();
    return nullptr;
  } catch (const c10::Error& error) {
    message = error.msg();
  } catch (const std::exception& error) {
    message = error.what();
  }
  return message.c_str();
}

std::vector<std::string> UpToNull(const char* const* texts) {
  std::vector<std::string> list;
  for (; *texts != nullptr; ++texts) list.emplace_back(*texts);
  return list;
}

}  // namespace

extern "C" TARN_API void tarnTorchBeforeExit() {
  Pressure::Stop();
  if (!Fork::happened()) installed_sites->Stop();
}

// The rest return null, or why they failed.

// Takes the place of the native allocators, of which the device's has made no block. The lists are
// those of CallSites::Folders, and end with a null.
extern "C" TARN_API const char* tarnTorchInstall(const char* const* hidden,
                                                 const char* const* libraries) {
  return FailureOf([&] {
    // Recording starts the allocator without Python's knowing, and its settings cannot be read.
    TORCH_CHECK(!caching::get()->initialized() || !caching::isHistoryEnabled(),
                "It is too late to install Tarn: PyTorch is already recording its memory history. "
                "Turn that off with _record_memory_history(None), and on again after install().");
    InterruptWatch::Prepare();
    installed_sites = new CallSites({UpToNull(hidden), UpToNull(libraries)});
    installed_backend = new Backend(*caching::get(), *installed_sites);
    // PyTorch starts its allocator only once.
    if (installed_backend->initialized()) installed_backend->init(c10::cuda::device_count());
    caching::allocator.store(installed_backend);
    c10::SetAllocator(c10::DeviceType::CUDA, installed_backend);
    at::setHostAllocator(at::kCUDA, new PinnedAllocator(*at::getHostAllocator(at::kCUDA)));
  });
}

// Names the calling thread's regions. Null is none.
extern "C" TARN_API const char* tarnTorchEnterRegions(const char* for_tensors,
                                                      const char* for_private_pools) {
  return FailureOf([&] {
    installed_backend->EnterRegions(RegionOrNull(for_tensors), RegionOrNull(for_private_pools));
  });
}

extern "C" TARN_API const char* tarnTorchPlaceOnHost(const char* name) {
  return FailureOf([&] { installed_backend->FindRegion(name).is_on_host = true; });
}

extern "C" TARN_API const char* tarnTorchPrepareResume(const char* name) {
  return FailureOf([&] { installed_backend->PrepareResume(installed_backend->FindRegion(name)); });
}

extern "C" TARN_API const char* tarnTorchNotePaused(const char* name, int is_paused) {
  return FailureOf(
      [&] { installed_backend->NotePaused(installed_backend->FindRegion(name), is_paused != 0); });
}

}  // namespace tarn::pytorch
