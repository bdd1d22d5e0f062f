#include "allocator/profile/call_stacks.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>

#include "allocator/profile/options.h"

namespace tarn {
namespace {

// More than Tarn's libraries ever have between their caller and here.
constexpr size_t kOwnFrames = 16;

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

// Reading debug information can take seconds, so that is left to `tarn report`.
CodePlace PlaceOf(const void* return_address) {
  const char* const call = static_cast<const char*>(return_address) - 1;
  Dl_info unused{};
  link_map* object = nullptr;
  if (dladdr1(call, &unused, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  std::error_code error;
  const std::string path =
      std::filesystem::canonical(*object->l_name != 0 ? object->l_name : "/proc/self/exe", error);
  struct stat file{};
  if (error || stat(path.c_str(), &file) != 0) return {};
  return {path, reinterpret_cast<uintptr_t>(call) - object->l_addr, file.st_mtime};
}

// Where Tarn is linked into the program, its frames cannot be told from the program's.
bool IsInOwnLibrary(const void* address) {
  const Dl_info place = Locate(address);
  if (place.dli_fname == nullptr) return false;
  const void* const own = Locate(&kOwnFrames).dli_fbase;
  return std::string_view(place.dli_fname).ends_with("libtarn_preload.so") ||
         (place.dli_fbase == own &&
          own != Locate(reinterpret_cast<void*>(getauxval(AT_PHDR))).dli_fbase);
}

struct NamedFrame {
  std::string text;
  CodePlace place;
};

SiteId InternSite(SiteId scope, const std::vector<NamedFrame>& frames, Catalog& catalog) {
  profile::FrameId stack{};
  for (size_t i = frames.size(); i-- > 0;) {
    stack = catalog.Intern(stack, frames[i].text, frames[i].place);
  }
  return catalog.Intern(Site{catalog.SiteOf(scope).tag, stack});
}

}  // namespace

std::string Demangled(const char* symbol) {
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  return name != nullptr ? name.get() : symbol;
}

SiteId CallStacks::Native(SiteId scope, size_t depth, Catalog& catalog) {
  std::array<void*, kMostFrames + kOwnFrames> buffer;
  const int taken = backtrace(buffer.data(), static_cast<int>(depth + kOwnFrames));
  const auto addresses = std::span(buffer).first(taken);
  std::string key;
  profile::AppendBytes(key, scope);
  key.append(reinterpret_cast<const char*>(buffer.data()), addresses.size_bytes());
  const auto [entry, added] = by_addresses_.try_emplace(std::move(key));
  if (added) {
    std::vector<NamedFrame> frames;
    for (const void* address : addresses) {
      if (frames.size() == depth) break;
      if (!frames.empty() || !IsInOwnLibrary(address)) {
        frames.push_back({Describe(address), PlaceOf(address)});
      }
    }
    entry->second = InternSite(scope, frames, catalog);
  }
  return entry->second;
}

std::optional<SiteId> CallStacks::FromHook(SiteId scope, const FrameHook& hook, size_t depth,
                                           Catalog& catalog) {
  if (in_hook_) return std::nullopt;
  in_hook_ = true;
  const std::unique_ptr<bool, void (*)(bool*)> leave(&in_hook_, [](bool* in) { *in = false; });
  hook_key_.clear();
  profile::AppendBytes(hook_key_, scope);
  hook(depth, hook_key_);
  if (hook_key_.size() == sizeof scope) return std::nullopt;
  const auto [entry, added] = by_text_.try_emplace(hook_key_);
  if (added) {
    std::vector<NamedFrame> frames;
    for (size_t at = sizeof scope; at < hook_key_.size(); at += frames.back().text.size() + 1) {
      frames.push_back({&hook_key_[at]});
    }
    entry->second = InternSite(scope, frames, catalog);
  }
  return entry->second;
}

}  // namespace tarn
