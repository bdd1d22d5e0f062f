// Takes call stacks, and names their frames.
#ifndef TARN_ALLOCATOR_PROFILE_CALL_STACKS_H_
#define TARN_ALLOCATOR_PROFILE_CALL_STACKS_H_

#include <cstddef>
#include <string>
#include <unordered_map>

#include "allocator/profile/catalog.h"
#include "allocator/profile/frame_hook.h"

namespace tarn {

// A C++ symbol as it was written. Any other name stays as it is.
std::string Demangled(const char* symbol);

// One thread's.
class CallStacks {
 public:
  // Leaves out the innermost frames that are libtarn.so's own.
  profile::FrameId Native(size_t depth, Catalog& catalog);
  // An allocation by the hook itself gets no stack from it.
  profile::FrameId FromHook(const FrameHook& hook, size_t depth, Catalog& catalog);

 private:
  // Naming a frame takes the loader's lock and searches a symbol table, so it is done once.
  std::unordered_map<std::string, profile::FrameId> by_addresses_;
  bool in_hook_ = false;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_CALL_STACKS_H_
