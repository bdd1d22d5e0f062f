// The methods of CudaDriver for host buffers. The driver pins memory by touching it in small pages
// on one thread, so these touch huge pages on several and only then register them.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <thread>
#include <vector>

#include "allocator/base/quiet_thread.h"
#include "allocator/driver/cuda/calling.h"
#include "allocator/driver/cuda/host_room.h"

namespace tarn {
namespace {

constexpr Bytes kHugePage = MiB(2);
constexpr Bytes kSmallPage = KiB(4);
constexpr uint64_t kMostTouchers = 8;

void UnmapHost(Range range) {
  if (range.size) munmap(range.start.pointer(), range.size.count());
}

// Aligned to a huge page. Null if the host refuses.
Address MapHost(Bytes size) {
  const Bytes padded = size + kHugePage;
  void* const raw =
      mmap(nullptr, padded.count(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (raw == MAP_FAILED) return {};
  const Address first = Address::Of(raw);
  const Address start = Address() + RoundUp(first - Address(), kHugePage);
  UnmapHost({first, start - first});
  UnmapHost({start + size, kHugePage - (start - first)});
  madvise(start.pointer(), size.count(), MADV_HUGEPAGE);
  // A forked child would otherwise get a copy of every pinned page.
  madvise(start.pointer(), size.count(), MADV_DONTFORK);
  return start;
}

void TouchOnThreads(Range range) {
  const uint64_t threads =
      std::clamp<uint64_t>(std::thread::hardware_concurrency(), 1, kMostTouchers);
  const Bytes share = RoundUp(range.size / threads, kHugePage);
  std::vector<std::jthread> touchers;
  for (Address start = range.start; start < range.end(); start = start + share) {
    touchers.push_back(
        StartQuietThread<std::jthread>([start, end = std::min(start + share, range.end())] {
          for (Address page = start; page < end; page = page + kSmallPage) {
            *static_cast<volatile char*>(page.pointer()) = 0;
          }
        }));
  }
}

}  // namespace

Bytes CudaDriver::HostAvailable() { return std::min(HostCapacity(), HostRoom("")); }

Code CudaDriver::AllocateHostBuffer(const Context& context, Bytes size, Address& start) {
  TARN_PASS_ON(Load());
  // Linux would sooner kill the process than refuse.
  if (size > HostAvailable()) return Code::kOutOfMemory;
  const Range buffer{MapHost(size), size};
  if (!buffer.start) return Code::kOutOfMemory;
  std::unique_ptr<const Range, void (*)(const Range*)> undo(
      &buffer, [](const Range* range) { UnmapHost(*range); });
  TouchOnThreads(buffer);
  TARN_PASS_ON(RunRelaxed([&] {
    return InContext(*cuda_, Raw(context.handle), [&] {
      return cuda_->MemHostRegister(buffer.start.pointer(), size.count(),
                                    CU_MEMHOSTREGISTER_PORTABLE);
    });
  }));
  start = undo.release()->start;
  return Code::kOk;
}

Code CudaDriver::FreeHostBuffer(const Context& context, Range buffer) {
  if (IsAlive(context)) {
    TARN_PASS_ON(RunRelaxed([&] {
      return InContext(*cuda_, Raw(context.handle),
                       [&] { return cuda_->MemHostUnregister(buffer.start.pointer()); });
    }));
  }
  UnmapHost(buffer);
  return Code::kOk;
}

void CudaDriver::ReadHostBuffer(Range from, void* to) {
  std::memcpy(to, from.start.pointer(), from.size.count());
}

}  // namespace tarn
