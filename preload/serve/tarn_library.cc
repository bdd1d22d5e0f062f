#include "preload/serve/tarn_library.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "allocator/base/locks.h"
#include "preload/counters/counters.h"
#include "preload/driver/driver.h"

namespace tarn::preload {
namespace {

constinit std::atomic<TarnState> state{TarnState::kUnused};
// It is never destroyed, since static objects free their blocks after `main`.
constinit TarnLibrary* library = nullptr;
constinit thread_local bool starting = false;
constinit Mutex announcing;  // Held to change `captures`, and to leave kStarting.
constinit std::atomic<int> captures{0};

const char* OptionsText() {
  const char* const text = std::getenv("TARN_OPTIONS");
  return text != nullptr ? text : "";
}

Status Load(TarnLibrary& tarn) {
  // By its bare name, so that a copy which the program has loaded is the one that is found.
  void* const handle = dlopen("libtarn.so", RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return {Code::kNotInitialized, dlerror()};
#define TARN_RESOLVE(name)                                                              \
  tarn.name = reinterpret_cast<decltype(tarn.name)>(RealDlsym()(handle, "tarn" #name)); \
  if (tarn.name == nullptr) return {Code::kNotInitialized, dlerror()};
  TARN_LIBRARY_CALLS(TARN_RESOLVE)
#undef TARN_RESOLVE

  // This call starts Tarn without making a context.
  size_t streams = 0;
  if (tarn.GetStreamStatsSized(nullptr, 0, &streams, sizeof(tarnStreamStats)) != cudaSuccess) {
    return {Code::kNotInitialized, tarn.GetLastErrorMessage()};
  }
  TARN_TRY(options, OptionsInEnvironment());
  tarn.options = *options;
  if (options->backing == Backing::kAuto) tarn.options.backing = Backing::kWhole;
  tarn.options_text = OptionsText();
  return {};
}

TarnState Start() {
  FindAllDriverSymbols();
  library = new TarnLibrary();
  if (const Status loaded = Load(*library); !loaded.ok()) {
    Warn("allocations go to the driver, as Tarn did not start: " + std::string(loaded.message()));
    return TarnState::kOff;
  }
  // Registered after Tarn's own, so it runs before that.
  (void)std::atexit([] {
    TarnState serving = TarnState::kServing;
    state.compare_exchange_strong(serving, TarnState::kEnding);
  });
  pthread_atfork(nullptr, nullptr, [] { state.store(TarnState::kOff); });
  ++TheCounters().processes;
  return TarnState::kServing;
}

}  // namespace

tarnStats TarnLibrary::Stats(tarnPool_t pool) const {
  tarnStats stats{};
  return PoolGetStatsSized(pool, &stats, sizeof(stats)) == cudaSuccess ? stats : tarnStats{};
}

TarnState StateOfTarn() { return state.load(); }

bool TarnMayHoldBlocks() {
  const TarnState now = state.load();
  return now == TarnState::kServing || now == TarnState::kEnding;
}

bool StartTarn() {
  TarnState unused = TarnState::kUnused;
  if (state.load() == unused && state.compare_exchange_strong(unused, TarnState::kStarting)) {
    starting = true;
    const TarnState started = Start();
    const Guard guard(announcing);
    for (int i = 0; started == TarnState::kServing && i < captures; ++i) library->WillCapture();
    state.store(started);
    starting = false;
    state.notify_all();
  }
  return state.load() == TarnState::kServing;
}

bool AwaitTarn() {
  if (!StartTarn() && !starting) state.wait(TarnState::kStarting);
  return state.load() == TarnState::kServing;
}

bool IsStartingTarn() { return starting; }

const TarnLibrary& Tarn() { return *library; }

void WillCapture() {
  const Guard guard(announcing);
  ++captures;
  if (state.load() == TarnState::kServing) library->WillCapture();
}

void DidCapture() {
  const Guard guard(announcing);
  --captures;
  if (state.load() == TarnState::kServing) library->DidCapture();
}

bool AnyCapture() { return captures != 0 && state.load() != TarnState::kOff; }

Result<Options> OptionsInEnvironment() { return ParseOptions(OptionsText()); }

void Warn(std::string_view message) {
  (void)std::fprintf(stderr, "tarn: %.*s\n", static_cast<int>(message.size()), message.data());
}

}  // namespace tarn::preload
