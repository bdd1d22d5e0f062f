#include "allocator/heap/block_table.h"

#include <sys/mman.h>

#include <memory>

namespace tarn {
namespace {

// A large table is read at random, so with small pages most reads would miss the TLB too.
void AdviseHugePages(void* memory, size_t size) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, memory, size) == nullptr) return;
  madvise(memory, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

void BlockTable::Refit() {
  size_t size = kFirstSize;
  while (CapacityOf(size) <= count_) size *= 2;
  if (size <= slots_.size() && size * 8 > slots_.size()) return;
  std::vector<Entry> other;
  other.reserve(size);
  AdviseHugePages(other.data(), size * sizeof(Entry));
  other.resize(size);
  other.swap(slots_);
  mask_ = size - 1;
  shift_ = 64 - std::countr_zero(size);
  capacity_ = CapacityOf(size);
  for (const Entry& entry : other) {
    if (entry.start) Vacancy(entry.start) = entry;
  }
}

}  // namespace tarn
