#include "operators.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <tuple>

#include "fork.h"
#include "module_names.h"
#include "node_origins.h"
#include "torch_api.h"

namespace tarn::pytorch {
namespace {

// Autograd's range around a node, which also sums and passes on the gradients that it gives.
constexpr std::string_view kNodeRange = "autograd::engine::evaluate_function";
constexpr std::string_view kOptimizerRange = "Optimizer.step#";

enum class Pass : uint8_t { kNone, kForward, kBackward, kOptimizer };
constexpr std::array kPassNames = {"", "forward", "backward", "optimizer"};

// An operator, a node or an optimiser's step that has begun.
struct Range {
  const at::RecordFunction* record = nullptr;
  const void* frame = nullptr;  // The Python frame that it runs under.
  const char* name = "";        // An operator's.
  Origin origin;
  Pass pass = Pass::kNone;
  bool has_forward_site = false;  // It runs no line of its own, but is the gradient of one.
  const tarnOperator* description = nullptr;
};

// It has no destructor, since a thread may allocate as it ends.
struct ThreadRanges {
  Range* innermost() { return depth != 0 ? &open[depth - 1] : nullptr; }

  std::array<Range, 32> open;
  size_t depth = 0;
  uint64_t next_node = 0;  // The first that the open ranges have not accounted for.
  Origin last_node;
};

constinit thread_local ThreadRanges thread_ranges;
constinit std::atomic<bool> is_observing = false;

// "aten::mm" is one. An autograd.Function and a compiled region are not, and their kernels' own
// names say more.
bool IsOperator(std::string_view name) {
  return name.find("::") != std::string_view::npos && name.find(' ') == std::string_view::npos;
}

class Operators {
 public:
  explicit Operators(CallSites& sites) : sites_(sites) {}

  void Begin(const at::RecordFunction& record) {
    ThreadRanges& thread = thread_ranges;
    if (IsOff() || thread.depth == thread.open.size()) return;
    Range* const outer = thread.innermost();
    if (record.scope() == at::RecordScope::BACKWARD_FUNCTION) {
      if (outer != nullptr && outer->has_forward_site) BeginNode(record, *outer);
      return;
    }
    const void* const frame = sites_.ReadStack(InnermostFrame);
    const bool is_direct = outer != nullptr && outer->frame == frame;
    if (is_direct && *outer->name != 0) return;  // It is a part of that operator.

    const std::string_view name = record.name();
    Range range;
    if (record.scope() == at::RecordScope::USER_SCOPE) {
      if (!name.starts_with(kOptimizerRange)) return;
      const std::string optimizer(name.substr(kOptimizerRange.size()));
      // It outlasts the frame that opens it, so it has a value that no frame has.
      range = {.frame = &record,
               .origin = {.module = modules_.Intern(optimizer)},
               .pass = Pass::kOptimizer};
    } else if (name.starts_with(kNodeRange)) {
      range = {.frame = frame, .pass = Pass::kBackward, .has_forward_site = true};
    } else {
      range = is_direct ? *outer : InPython(outer, frame, MayLearn::kYes);
      if (!is_direct && c10::GradMode::is_enabled()) range.origin.site = sites_.Here();
      if (IsOperator(name)) range.name = name.data();
    }
    range.record = &record;
    range.description = nullptr;
    NoteNewNodes(thread);
    thread.open[thread.depth++] = range;
  }

  void End(const at::RecordFunction& record) {
    ThreadRanges& thread = thread_ranges;
    const auto open = std::span(thread.open).first(thread.depth);
    const auto ended = std::ranges::find(open, &record, &Range::record);
    if (ended == open.end()) return;
    if (!IsOff()) NoteNewNodes(thread);
    thread.depth = ended - open.begin();
  }

  const tarnOperator* Current() {
    if (IsOff()) return nullptr;
    Range* const range = thread_ranges.innermost();
    const void* const frame = sites_.ReadStack(InnermostFrame);
    if (range == nullptr || range->frame != frame) {
      return Describe(InPython(range, frame, MayLearn::kNo));
    }
    if (range->description == nullptr) range->description = Describe(*range);
    return range->description;
  }

  tarnSite CurrentSite() {
    return is_observing.load(std::memory_order_relaxed) ? ObservedSite() : sites_.Here();
  }

  [[gnu::noinline]] tarnSite ObservedSite() {
    const Range* const range = IsOff() ? nullptr : thread_ranges.innermost();
    if (range == nullptr || range->origin.site == 0 ||
        range->frame != sites_.ReadStack(InnermostFrame)) {
      return sites_.Here();
    }
    return range->has_forward_site ? BackwardOf(range->origin.site) : range->origin.site;
  }

 private:
  using MayLearn = ModuleNames::MayLearn;
  using Descriptions =
      std::map<std::tuple<const std::string*, Pass, std::string>, tarnOperator, std::less<>>;

  bool IsOff() const { return sites_.is_stopped() || Fork::happened(); }

  // For what a Python frame does, inside `outer` if that is not null.
  Range InPython(const Range* outer, const void* frame, MayLearn may_learn) {
    Range range{.frame = frame};
    if (outer != nullptr) {
      range.name = outer->name;
      range.origin.module = outer->origin.module;
      range.pass = outer->pass;
    }
    // A node's own module counts for more than one that has called backward().
    const void* const until = outer != nullptr ? outer->frame : nullptr;
    const ModuleFrame found = sites_.ReadStack([until] { return InnermostModule(until); });
    if (found.module == nullptr) return range;
    if (const std::string* const name = modules_.Of(found, may_learn)) range.origin.module = name;
    if (found.is_called && range.pass != Pass::kBackward) range.pass = Pass::kForward;
    return range;
  }

  // A node that stores a parameter's gradient has no number, and runs straight after the one that
  // made the gradient.
  void BeginNode(const at::RecordFunction& node, Range& range) {
    Origin& origin = thread_ranges.last_node;
    if (node.seqNr() >= 0) origin = nodes_.Find(node.forwardThreadId(), node.seqNr());
    range.origin = origin;
    range.description = nullptr;
  }

  void NoteNewNodes(ThreadRanges& thread) {
    const uint64_t first = std::exchange(thread.next_node, at::sequence_number::peek());
    if (const Range* const maker = thread.innermost()) {
      nodes_.Add(at::RecordFunction::currentThreadId(), first, thread.next_node, maker->origin);
    }
  }

  const tarnOperator* Describe(const Range& range) {
    const std::string* const module = range.origin.module;
    if (*range.name == 0 && module == nullptr) return nullptr;
    return descriptions_.WithLock([&](Descriptions& all) {
      auto found = all.find(std::tuple(module, range.pass, std::string_view(range.name)));
      if (found == all.end()) {
        found = all.try_emplace({module, range.pass, range.name}).first;
        found->second = {std::get<std::string>(found->first).c_str(),
                         module != nullptr ? module->c_str() : "",
                         kPassNames[static_cast<size_t>(range.pass)]};
      }
      return &found->second;
    });
  }

  // Gradients get a site of their own, so that they are not taken for the line's activations.
  tarnSite BackwardOf(tarnSite forward) {
    return backward_sites_.WithLock([&](std::map<tarnSite, tarnSite>& sites) {
      const auto [entry, is_new] = sites.try_emplace(forward);
      if (!is_new) return entry->second;
      std::vector<std::string> frames;
      constexpr auto kAppend = [](const char* frame, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(frame);
      };
      (void)tarnSiteForEachFrame(forward, kAppend, &frames);
      if (!frames.empty()) frames.front() += " (backward)";
      return entry->second = CallSites::Create(frames);
    });
  }

  CallSites& sites_;
  ModuleNames modules_;
  NodeOrigins nodes_;
  SpinLocked<Descriptions> descriptions_;
  SpinLocked<std::map<tarnSite, tarnSite>> backward_sites_;
};

// PyTorch's callbacks take no argument of ours, and can come until the process ends.
Operators* operators = nullptr;

// Tarn calls it from one thread at a time.
void ObserveOperators(int is_recording) {
  static at::CallbackHandle handle = at::INVALID_CALLBACK_HANDLE;
  if (is_observing.exchange(is_recording != 0) == (is_recording != 0)) return;
  if (is_recording == 0) return at::removeCallback(handle);
  at::RecordFunctionCallback callback(
      [](const at::RecordFunction& record) {
        operators->Begin(record);
        return std::unique_ptr<at::ObserverContext>();
      },
      [](const at::RecordFunction& record, at::ObserverContext*) { operators->End(record); });
  handle = at::addGlobalCallback(
      callback.scopes({at::RecordScope::FUNCTION, at::RecordScope::BACKWARD_FUNCTION,
                       at::RecordScope::USER_SCOPE}));
}

[[gnu::flatten]] tarnSite GiveSite() { return operators->CurrentSite(); }

}  // namespace

void DescribeCallsToTarn(CallSites& sites) {
  if (operators == nullptr) operators = new Operators(sites);
  Check(tarnSetSiteHook(GiveSite));
  const tarnOperatorHooks hooks{[] { return operators->Current(); }, ObserveOperators};
  Check(tarnSetOperatorHooks(&hooks));
}

}  // namespace tarn::pytorch
