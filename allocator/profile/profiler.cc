// The profiler's life and results. profiler_memory.cc and profiler_time.cc have its other methods.
#include "allocator/profile/profiler.h"

#include "allocator/profile/profiler_parts.h"

namespace tarn {
namespace {

constinit PlatformFactory make_platform = nullptr;

Bytes HistorySize(const ProfileOptions& options) {
  const bool needed = !options.file.empty() || options.kernels == KernelTracing::kOn;
  return needed && !options.history ? kDefaultHistory : options.history;
}

}  // namespace

void SetPlatformFactory(PlatformFactory make) { make_platform = make; }

Profiler::Parts::Parts(Driver& used_driver, const ProfileOptions& chosen)
    : driver(used_driver),
      options(chosen),
      threads(options.streams_kept),
      platform(make_platform != nullptr ? make_platform() : nullptr),
      nvtx(options.nvtx == NvtxRanges::kOn ? platform.get() : nullptr),
      timer(driver, catalog, options.streams_kept),
      names(options.streams_kept) {}

Profiler::Profiler(Driver& driver, const ProfileOptions& options)
    : parts_(std::make_unique<Parts>(driver, options)) {
  SetTiming(options.timing.value_or(TimingLevel::kOff));
  if (const Bytes size = HistorySize(options)) {
    Activate(&MakeHistory(options.file.empty() ? size : std::max(size, History::kFileBacklog)));
  }
  if (!options.file.empty()) {
    Warn(parts_->history()->Open(options.file));
    TimeForFile();
  }
  if (options.kernels == KernelTracing::kOn) {
    Warn(parts_->platform != nullptr
             ? parts_->platform->TraceKernels(*parts_->history())
             : Status(Code::kNotSupported, "`kernels=on` works only in libtarn.so"));
  }
}

Profiler::~Profiler() { Finish(); }

void Profiler::SetTiming(TimingLevel level) {
  const Guard guard(mutex_);
  times_for_file_ = false;
  level_.store(finished_.load() ? TimingLevel::kOff : level);
  UpdateWatching();
}

std::vector<StreamStats> Profiler::Streams(const std::map<StreamId, DeviceId>& device_of) {
  std::map<StreamKey, HostTimes::Calls> calls;
  for (ThreadProfile& thread : parts_->threads.all()) thread.times.AddTo(calls, device_of);
  TickScale ticks = parts_->first_ticks;
  ticks.AddReading();
  const double scale = ticks.nanoseconds_per_tick();

  std::map<StreamKey, StreamStats> streams = parts_->timer.Streams();
  for (const auto& [key, sums] : calls) {
    StreamTimes& times = streams[key].times;
    times.allocate = sums.allocate.ToTiming(scale);
    times.free = sums.free.ToTiming(scale);
    times.allocate_percentiles = sums.allocate.ToPercentiles(scale);
    times.free_percentiles = sums.free.ToPercentiles(scale);
  }
  std::vector<StreamStats> rows;
  rows.reserve(streams.size());
  for (auto& [key, row] : streams) {
    std::tie(row.device, row.id) = key;
    rows.push_back(std::move(row));
  }
  return rows;
}

std::vector<OpStats> Profiler::Ops() { return parts_->timer.Ops(); }

bool Profiler::keeps_history() const { return parts_->history() != nullptr; }

Status Profiler::Start(std::string_view file, const std::function<void()>& describe) {
  if (file.empty()) return {Code::kInvalidValue, "the profile's name is empty"};
  const Guard guard(file_mutex_);
  if (finished_.load()) return {Code::kDeinitialized, "the process is ending"};
  History& history = MakeHistory(History::kFileBacklog);
  if (history.has_file()) {
    return {Code::kNotPermitted, "a profile is being written already; stop it first"};
  }
  Collect();  // So that work which has finished stays out of the file.
  TARN_RETURN_IF_ERROR(history.Open(file));
  started_at_ = Ticks();
  Activate(&history);
  TimeForFile();
  for (const auto& [stream, name] : parts_->timer.Names()) history.Name(stream, name);
  describe();
  return {};
}

void Profiler::NoteOlderBlock(const BlockInfo& block) {
  parts_->history()->Add(BlockEvent::Kind::kAllocate, block, block.owner, started_at_);
}

Status Profiler::Stop() {
  const Guard guard(file_mutex_);
  History* const history = parts_->history();
  if (history == nullptr || !history->has_file()) {
    return {Code::kNotPermitted, "no profile is being written"};
  }
  {
    const Guard timing(mutex_);
    if (std::exchange(times_for_file_, false)) level_.store(TimingLevel::kOff);
  }
  Status closed = CloseFile(*history);
  const ProfileOptions& options = parts_->options;
  Activate(options.history || (options.file.empty() && HistorySize(options)) ? history : nullptr);
  return closed;
}

Status Profiler::Flush() {
  History* const history = parts_->history();
  if (history == nullptr || finished_.load()) return {};
  Collect();
  return history->Flush();
}

Status Profiler::Save(std::string_view file) {
  History* const history = parts_->history();
  if (history == nullptr) {
    return {Code::kNotPermitted,
            "no history is kept: set the option `history`, as history=8MiB, or start a profile"};
  }
  if (!finished_.load()) Collect();
  return history->Save(file, parts_->timer.Names());
}

void Profiler::Finish() {
  if (finished_.exchange(true)) return;
  SetTiming(TimingLevel::kOff);
  const Guard guard(file_mutex_);
  if (History* const history = parts_->history()) Warn(CloseFile(*history));
}

History& Profiler::MakeHistory(Bytes journal) {
  Parts& parts = *parts_;
  if (parts.kept_history == nullptr) {
    parts.threads.KeepEvents(parts.options.history ? parts.options.history : kDefaultHistory);
    parts.kept_history = std::make_unique<History>(journal, parts.catalog, parts.threads);
  }
  return *parts.kept_history;
}

void Profiler::Activate(History* history) {
  parts_->timer.SetHistory(history);
  const Guard guard(mutex_);
  parts_->active_history.store(history);
  UpdateWatching();
}

void Profiler::TimeForFile() {
  const Guard guard(mutex_);
  if (parts_->options.timing || level() != TimingLevel::kOff) return;
  times_for_file_ = true;
  level_.store(TimingLevel::kOps);
  UpdateWatching();
}

Status Profiler::CloseFile(History& history) {
  if (parts_->platform != nullptr) parts_->platform->CollectKernels(Platform::Collection::kLast);
  const uint64_t unfinished = Collect();
  if (unfinished != 0) history.Add(profile::DroppedRecord{.time = HostNow(), .spans = unfinished});
  return history.Close();
}

void Profiler::DescribeDevice(DeviceId device) {
  const uint64_t bit = uint64_t{1} << (static_cast<uint32_t>(device) % 64);
  if (!keeps_history() || device == kHost || (described_devices_.load() & bit) != 0 ||
      (described_devices_.fetch_or(bit) & bit) != 0) {
    return;
  }
  profile::DeviceRecord record{.device = static_cast<uint32_t>(device)};
  if (DeviceInfo info; parts_->driver.GetDeviceInfo(device, info) == Code::kOk) {
    record.capacity = info.capacity.count();
  }
  if (parts_->platform != nullptr) {
    record.name = parts_->catalog.Intern(parts_->platform->DescribeDevice(record));
  }
  parts_->catalog.Define(record);
}

uint64_t Profiler::Collect() {
  const uint64_t devices = parts_->platform != nullptr
                               ? parts_->platform->CollectKernels(Platform::Collection::kSoFar)
                               : 0;
  for (int device = 0; device < 64; ++device) {
    if ((devices >> device & 1) != 0) DescribeDevice(DeviceId{device});
  }
  return parts_->timer.ReadFinished();
}

void Profiler::UpdateWatching() {
  History* const history = parts_->history();
  hook_.store(history != nullptr || hook_use_ == HookUse::kAlways ? chosen_hook_ : nullptr);
  const bool times_or_labels = level() == TimingLevel::kOps || open_scopes_ != 0 ||
                               parts_->options.stack_depth != 0 || hook_.load() != nullptr;
  history_alone_.store(times_or_labels ? nullptr : history);
  SetWatching(!finished_.load() && (history != nullptr || times_or_labels));
}

}  // namespace tarn
