#include "allocator/profile/call_stacks.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <span>

#include "allocator/profile/options.h"

namespace tarn {
namespace {

// More than libtarn.so ever has between its caller and here.
constexpr size_t kOwnFrames = 10;

Dl_info Locate(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 ? place : Dl_info{};
}

// The offset is that of the call, as addr2line takes it.
std::string Describe(const void* return_address) {
  const char* const call = static_cast<const char*>(return_address) - 1;
  const Dl_info place = Locate(call);
  if (place.dli_fname == nullptr) return fmt::format("{}", return_address);
  const std::string_view path = place.dli_fname;
  const std::string where = fmt::format("{}+{:#x}", path.substr(path.rfind('/') + 1),
                                        call - static_cast<const char*>(place.dli_fbase));
  return place.dli_sname != nullptr ? fmt::format("{} ({})", Demangled(place.dli_sname), where)
                                    : where;
}

// Where Tarn is linked into the program, its frames cannot be told from the program's.
bool IsInOwnLibrary(const void* address) {
  const void* const own = Locate(&kOwnFrames).dli_fbase;
  return own != Locate(reinterpret_cast<void*>(getauxval(AT_PHDR))).dli_fbase &&
         own == Locate(address).dli_fbase;
}

profile::FrameId InternStack(const std::vector<std::string>& frames, Catalog& catalog) {
  profile::FrameId stack{};
  for (size_t i = frames.size(); i-- > 0;) stack = catalog.Intern(stack, frames[i]);
  return stack;
}

}  // namespace

std::string Demangled(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return name != nullptr ? name.get() : symbol;
}

profile::FrameId CallStacks::Native(size_t depth, Catalog& catalog) {
  std::array<void*, kMostFrames + kOwnFrames> buffer;
  const int taken = backtrace(buffer.data(), static_cast<int>(depth + kOwnFrames));
  const auto addresses = std::span(buffer).first(taken);
  const auto [entry, added] = by_addresses_.try_emplace(
      std::string(reinterpret_cast<const char*>(buffer.data()), addresses.size_bytes()));
  if (added) {
    std::vector<std::string> frames;
    for (const void* address : addresses) {
      if (frames.size() == depth) break;
      if (!frames.empty() || !IsInOwnLibrary(address)) frames.push_back(Describe(address));
    }
    entry->second = InternStack(frames, catalog);
  }
  return entry->second;
}

profile::FrameId CallStacks::FromHook(const FrameHook& hook, size_t depth, Catalog& catalog) {
  if (in_hook_) return {};
  in_hook_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> leave(&in_hook_, [](bool* in) { *in = false; });
  return InternStack(hook(depth), catalog);
}

}  // namespace tarn
