#include "tests/support/world/step_log.h"

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <utility>

namespace tarn::test_support {
namespace {

StepLog* current_log = nullptr;

// abort raises the signal on its own thread, so no interrupted call holds a lock that this needs.
void OnAbort(int /*signal*/) {
  if (current_log != nullptr) current_log->Print();  // NOLINT(bugprone-signal-handler)
}

}  // namespace

StepLog::StepLog(std::string title)
    : title_(std::move(title)), earlier_handler_(std::signal(SIGABRT, OnAbort)) {
  current_log = this;
}

StepLog::~StepLog() {
  current_log = nullptr;
  std::signal(SIGABRT, earlier_handler_);
}

void StepLog::Add(Step step) {
  const Guard guard(mutex_);
  latest_[count_++ % latest_.size()] = step;
}

void StepLog::Print() {
  const Guard guard(mutex_);
  std::printf("The latest steps of %s:\n", title_.c_str());
  for (uint64_t i = count_ - std::min<uint64_t>(count_, latest_.size()); i < count_; ++i) {
    const Step& step = latest_[i % latest_.size()];
    std::printf("%8" PRIu64 "  %s", i, step.verb);
    if (step.range.size) std::printf(" %" PRIu64 " bytes", step.range.size.count());
    if (step.range.start) std::printf(" at %p", step.range.start.pointer());
    if (step.stream != kNoStream) {
      std::printf(", stream %" PRIu64, static_cast<uint64_t>(step.stream));
    }
    std::printf("\n");
  }
  std::fflush(stdout);
}

}  // namespace tarn::test_support
