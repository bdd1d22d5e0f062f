// The few instructions that differ between x86-64 and aarch64.
#ifndef TARN_ALLOCATOR_BASE_PROCESSOR_H_
#define TARN_ALLOCATOR_BASE_PROCESSOR_H_

#include <cstdint>

namespace tarn::processor {

#ifdef __x86_64__

// Goes in a loop that waits for another core.
inline void Relax() { __builtin_ia32_pause(); }

// A counter that rises at a steady rate, and that all cores share.
inline uint64_t Ticks() { return __builtin_ia32_rdtsc(); }

// GCC's built-in would only fetch for reading, unless the build named a later processor.
template <typename T>
[[gnu::always_inline]] inline void PrefetchToWrite(const T& object) {
  asm volatile("prefetchw %0" : : "m"(object));
}

#else

inline void Relax() { asm volatile("isb"); }

// Without the barrier, the counter could be read ahead of the lock that orders two events.
inline uint64_t Ticks() {
  uint64_t ticks;
  asm volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

template <typename T>
[[gnu::always_inline]] inline void PrefetchToWrite(const T& object) {
  __builtin_prefetch(&object, 1);
}

#endif

}  // namespace tarn::processor

#endif  // TARN_ALLOCATOR_BASE_PROCESSOR_H_
