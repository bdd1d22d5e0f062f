#include "allocator/profile/cuda/activity_reader.h"

#include "allocator/profile/call_stacks.h"
#include "allocator/profile/format/labels.h"
#include "allocator/profile/kernel_kind.h"

namespace tarn {
namespace {

using profile::Activity;
using profile::OpId;
using profile::OpRecord;

template <typename Record>
const Record& As(const CUpti_Activity& activity) {
  return reinterpret_cast<const Record&>(activity);
}

}  // namespace

void ActivityReader::Read(const CUpti_Activity& activity) {
  switch (activity.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      const auto& kernel = As<CUpti_ActivityKernel10>(activity);
      return AddWork(kernel, KernelOp(kernel.name != nullptr ? kernel.name : ""), 0);
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      const auto& copy = As<CUpti_ActivityMemcpy6>(activity);
      return AddWork(copy, CopyOp(copy.copyKind), copy.bytes);
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const auto& copy = As<CUpti_ActivityMemcpyPtoP4>(activity);
      return AddWork(copy, CopyOp(copy.copyKind), copy.bytes);
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = As<CUpti_ActivityMemset4>(activity);
      return AddWork(fill, Op(fill.value == 0 ? "zero" : "fill", Activity::kZero), fill.bytes);
    }
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      const auto& event = As<CUpti_ActivityCudaEvent2>(activity);
      return waits_.AddEvent(event.cudaEventSyncId, streams_.Find(event.streamId),
                             static_cast<int64_t>(event.deviceTimestamp));
    }
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return AddSynchronization(As<CUpti_ActivitySynchronization2>(activity));
    default:
      return;
  }
}

void ActivityReader::AddWaits(WaitFinder::More more) {
  for (const profile::SpanRecord& wait : waits_.Take(more)) history_.Add(wait);
}

template <typename Record>
void ActivityReader::AddWork(const Record& record, const OpRecord& op, uint64_t bytes) {
  const auto start = static_cast<int64_t>(record.start);
  const auto end = static_cast<int64_t>(record.end);
  const RecentCalls::Call call =
      calls_.Find(record.correlationId).value_or(RecentCalls::Call{.time = start});
  if (record.end == CUPTI_TIMESTAMP_UNKNOWN) {
    unfinished_ = {unfinished_.count + 1, std::min(unfinished_.first_queued, call.time)};
    return;
  }
  const OpId named = call.caller != nullptr ? OnBehalfOf(*call.caller, op) : op.id;
  history_.Add(profile::SpanRecord{.start = start,
                                   .end = end,
                                   .queued = call.time,
                                   .stream = streams_.Find(record.streamId),
                                   .bytes = bytes,
                                   .op = named,
                                   .device = record.deviceId,
                                   .thread = call.thread,
                                   .source = profile::Source::kCupti});
  waits_.AddWork(streams_.Find(record.streamId), record.correlationId, end);
  devices_ |= uint64_t{1} << (record.deviceId % 64);
}

void ActivityReader::AddSynchronization(const CUpti_ActivitySynchronization2& record) {
  // Queries have these records too, and are not among the calls.
  const std::optional<RecentCalls::Call> call = calls_.Find(record.correlationId);
  if (!call) return;
  if (record.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT) {
    return waits_.AddWait({.queued = call->time,
                           .stream = streams_.Find(record.streamId),
                           .op = Op("wait for event", Activity::kWait).id,
                           .device = call->device,
                           .thread = call->thread,
                           .source = profile::Source::kCupti},
                          record.correlationId, record.cudaEventSyncId);
  }
  profile::HostWaitRecord wait{.start = static_cast<int64_t>(record.start),
                               .end = static_cast<int64_t>(record.end),
                               .device = call->device,
                               .thread = call->thread,
                               .kind = profile::HostWaitKind::kDevice,
                               .source = profile::Source::kCupti};
  if (record.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE) {
    wait.kind = profile::HostWaitKind::kStream;
    wait.stream = streams_.Find(record.streamId);
  } else if (record.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE) {
    wait.kind = profile::HostWaitKind::kEvent;
  }
  history_.Add(wait);
}

OpRecord ActivityReader::KernelOp(const char* symbol) {
  const auto [entry, added] = kernels_.try_emplace(symbol);
  if (added) {
    const std::string name = Demangled(symbol);
    const OpDescriptor op{
        .name = name,
        .kind = KernelKind(name),
        .activity = name.starts_with("nccl") ? Activity::kCommunication : Activity::kCompute};
    entry->second = history_.catalog().Intern(op);
  }
  return entry->second;
}

OpRecord ActivityReader::Op(std::string_view name, Activity activity) {
  return history_.catalog().Intern(OpDescriptor{.name = name, .activity = activity});
}

OpRecord ActivityReader::CopyOp(uint8_t kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
      return Op("copy to device", Activity::kCopyToDevice);
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
      return Op("copy to host", Activity::kCopyToHost);
    default:
      return Op("copy on device", Activity::kCopyOnDevice);
  }
}

OpId ActivityReader::OnBehalfOf(const tarnOperator& caller, const OpRecord& work) {
  const auto [entry, added] = operators_.try_emplace({&caller, work.id});
  if (!added) return entry->second;
  Catalog& catalog = history_.catalog();
  const std::string_view kind = *caller.name != 0 ? caller.name : catalog.Text(work.kind);
  std::string name;
  profile::OperatorLabel{kind, caller.module}.AppendTo(name);
  const OpDescriptor op{.name = name,
                        .kind = kind,
                        .phase = caller.phase,
                        .algorithm = catalog.Text(work.name),
                        .activity = work.activity};
  return entry->second = catalog.Intern(op).id;
}

}  // namespace tarn
