#include "allocator/driver/sim/call_log.h"

#include <utility>

#include "allocator/driver/pass_on.h"

namespace tarn {

uint64_t CallLog::Count(DriverCall call) const {
  return counts_[static_cast<size_t>(call)].load(std::memory_order_relaxed);
}

uint64_t CallLog::Total() const {
  uint64_t total = 0;
  for (const auto& count : counts_) total += count.load(std::memory_order_relaxed);
  return total;
}

void CallLog::Before(DriverCall call, Hook hook) {
  SetHook(static_cast<size_t>(call), std::move(hook));
}

void CallLog::OnWait(Hook hook) { SetHook(kWaitHook, std::move(hook)); }

void CallLog::FailNth(uint64_t n, Code code, std::optional<DriverCall> only) {
  TARN_CHECK(n > 0 && code != Code::kOk);
  const Guard guard(mutex_);
  failure_ = Failure{n, code, only};
  scripted_ = true;
}

bool CallLog::CancelFailure() {
  const Guard guard(mutex_);
  return std::exchange(failure_, std::nullopt).has_value();
}

Code CallLog::Enter(DriverCall call) {
  counts_[static_cast<size_t>(call)].fetch_add(1, std::memory_order_relaxed);
  if (judge_) TARN_PASS_ON(judge_(call));
  if (!scripted_.load(std::memory_order_relaxed)) return Code::kOk;
  RunHook(static_cast<size_t>(call));

  const Guard guard(mutex_);
  if (!failure_ || failure_->only.value_or(call) != call || --failure_->calls_left > 0) {
    return Code::kOk;
  }
  const Code code = failure_->code;
  failure_.reset();
  return code;
}

void CallLog::SetHook(size_t index, Hook hook) {
  auto shared = hook ? std::make_shared<const Hook>(std::move(hook)) : nullptr;
  const Guard guard(mutex_);
  hooks_[index].swap(shared);
  scripted_ = true;
}

void CallLog::RunHook(size_t index) {
  std::shared_ptr<const Hook> hook;  // Keeps alive a hook that removes itself.
  {
    const Guard guard(mutex_);
    hook = hooks_[index];
  }
  if (hook) (*hook)();
}

}  // namespace tarn
