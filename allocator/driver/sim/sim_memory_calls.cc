// The methods of Driver for memory.
#include "allocator/driver/pass_on.h"
#include "allocator/driver/sim/sim_driver.h"

namespace tarn {

using Kind = sim::Memory::Kind;

Code SimDriver::ReserveAddresses(Bytes size, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kReserveAddresses));
  const Guard guard(mutex_);
  return memory_.ReserveAddresses(size, start);
}

Code SimDriver::ReleaseAddresses(Range range) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kReleaseAddresses));
  const Guard guard(mutex_);
  return memory_.ReleaseAddresses(range);
}

Code SimDriver::CreatePage(DeviceId device, Bytes size, PageHandle& page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreatePage));
  const Guard guard(mutex_);
  return memory_.CreatePage(device, size, page);
}

Code SimDriver::CreateHostPage(DeviceId device, Bytes size, PageHandle& page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCreatePage));
  const Guard guard(mutex_);
  return memory_.CreateHostPage(device, size, page);
}

Code SimDriver::ReleasePage(PageHandle page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kReleasePage));
  const Guard guard(mutex_);
  return memory_.ReleasePage(page);
}

Code SimDriver::Map(Range range, PageHandle page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kMap));
  const Guard guard(mutex_);
  return memory_.Map(range, page);
}

Code SimDriver::GrantAccess(Range range, DeviceId device) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kGrantAccess));
  const Guard guard(mutex_);
  return memory_.GrantAccess(range, device);
}

Code SimDriver::GrantHostAccess(Range range) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kGrantAccess));
  const Guard guard(mutex_);
  return memory_.GrantHostAccess(range);
}

Code SimDriver::Unmap(Range range) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kUnmap));
  const Guard guard(mutex_);
  TARN_PASS_ON(memory_.Unmap(range));
  oracle_.Unmapping(range, {});
  return Code::kOk;
}

Code SimDriver::AllocatePlain(const Context& context, Bytes size, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kAllocatePlain));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  return memory_.AllocatePlain(context, size, Kind::kDevice, start);
}

Code SimDriver::FreePlain(Address start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreePlain));
  return FreeAfterContext(start, Kind::kDevice);
}

Code SimDriver::FreePlainAsync(Address start, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreePlainAsync));
  const Guard guard(mutex_);
  sim::Stream* on = nullptr;
  TARN_PASS_ON(FindRunning(stream, on));
  const auto plain = memory_.FindPlain(start, Kind::kDevice);
  if (!plain) return Code::kInvalidValue;
  const sim::Frontier& after = streams_.Issue(*on, Now());
  oracle_.Unmapping(plain->range, after);
  // The addresses may be reissued at once, and the earlier work has no claim on their next owner.
  timeline_.Disown(plain->range);
  memory_.FreePlain(start);
  return Code::kOk;
}

Bytes SimDriver::HostCapacity() { return config_.host_capacity; }

Code SimDriver::AllocateHost(const Context& context, Bytes size, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kAllocateHost));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  return memory_.AllocatePlain(context, size, Kind::kPinned, start);
}

Code SimDriver::FreeHost(Address start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreeHost));
  return FreeAfterContext(start, Kind::kPinned);
}

Bytes SimDriver::HostAvailable() {
  const Guard guard(mutex_);
  return memory_.Available(memory_.host());
}

// It belongs to no context, so that it outlives them all.
Code SimDriver::AllocateHostBuffer(const Context& context, Bytes size, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kAllocateHostBuffer));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  return memory_.AllocatePlain(Context(), size, Kind::kPinned, start);
}

Code SimDriver::FreeHostBuffer(const Context& context, Range buffer) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kFreeHostBuffer));
  const Guard guard(mutex_);
  const auto plain = memory_.FindPlain(buffer.start, Kind::kPinned);
  if (!plain || plain->range != buffer) return Code::kInvalidValue;
  if (streams_.IsAlive(context) && streams_.InvalidateCaptures(context)) {
    return Code::kCaptureUnsupported;
  }
  oracle_.Unmapping(buffer, {});
  memory_.FreePlain(buffer.start);
  return Code::kOk;
}

void SimDriver::ReadHostBuffer(Range from, void* to) {
  const Guard guard(mutex_);
  if (const auto extents = memory_.Extents(from, std::nullopt)) {
    std::ranges::copy(memory_.contents().Read(*extents), static_cast<uint8_t*>(to));
  } else {
    violations_.Report("inaccessible: the host reads " + sim::Name(from));
  }
}

Code SimDriver::QueueCopy(Range from, Address to, StreamHandle stream) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kQueueCopy));
  const Guard guard(mutex_);
  sim::Contents* const contents = &memory_.contents();
  const auto in_transit = std::make_shared<sim::Contents>();
  TARN_PASS_ON(Submit(from, stream, [=](std::vector<sim::Extent> extents) {
    return [=, extents = std::move(extents)] { *in_transit = contents->Extract(extents); };
  }));
  copied_ += from.size;
  return Submit({to, from.size}, stream, [=](std::vector<sim::Extent> extents) {
    return [=, extents = std::move(extents)] { contents->Place(*in_transit, extents); };
  });
}

Code SimDriver::CanAccessPeer(DeviceId device, DeviceId owner) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCanAccessPeer));
  const Guard guard(mutex_);
  return memory_.CanAccessPeer(device, owner);
}

Code SimDriver::EnablePeerAccess(const Context& user, const Context& owner) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kEnablePeerAccess));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(user));
  TARN_PASS_ON(streams_.Check(owner));
  return memory_.EnablePeerAccess(user, owner);
}

Code SimDriver::ExportPlain(Address start, IpcHandle& handle) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kExportPlain));
  const Guard guard(mutex_);
  return memory_.Export(start, handle);
}

Code SimDriver::ImportPlain(const Context& context, const IpcHandle& handle, Address& start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kImportPlain));
  const Guard guard(mutex_);
  TARN_PASS_ON(streams_.Check(context));
  return memory_.Import(context, handle, start);
}

Code SimDriver::IdentifyMapping(Address address, Range& mapping, uint64_t& id) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kIdentifyMapping));
  const Guard guard(mutex_);
  return memory_.IdentifyMapping(address, mapping, id);
}

Code SimDriver::ExportPage(Address address, Range& mapping, Descriptor& exported) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kExportPage));
  const Guard guard(mutex_);
  return memory_.ExportPage(address, mapping, exported);
}

Code SimDriver::ImportPage(const Descriptor& exported, PageHandle& page) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kImportPage));
  const Guard guard(mutex_);
  return memory_.ImportPage(exported, page);
}

Code SimDriver::CloseImport(Address start) {
  TARN_PASS_ON(calls_.Enter(DriverCall::kCloseImport));
  const Guard guard(mutex_);
  const auto imported = memory_.FindPlain(start, Kind::kImported);
  if (!imported) return Code::kInvalidValue;
  if (memory_.DropImport(start)) {
    oracle_.Unmapping(imported->range, {});
    memory_.FreePlain(start);
  }
  return Code::kOk;
}

Code SimDriver::FreeAfterContext(Address start, Kind kind) {
  sim::Frontier point;
  {
    const Guard guard(mutex_);
    const auto plain = memory_.FindPlain(start, kind);
    if (!plain) return Code::kInvalidValue;
    TARN_PASS_ON(CoverContext(plain->context, point));
  }
  TARN_PASS_ON(WaitFor(point));

  const Guard guard(mutex_);
  const auto plain = memory_.FindPlain(start, kind);
  if (!plain) return Code::kInvalidValue;  // Another thread freed it during the wait.
  oracle_.Unmapping(plain->range, {});
  memory_.FreePlain(start);
  return Code::kOk;
}

}  // namespace tarn
