// The contract for what a context owns, plain and pinned allocations, and for a context's end.
#include <chrono>
#include <utility>

#include "tests/driver/contract.h"
#include "tests/support/child.h"

namespace tarn {
namespace {

using std::chrono::milliseconds;
using test_support::InChildProcess;
using Data = std::vector<uint8_t>;

TEST_F(DriverContract, FreeingAPlainAllocationWaitsForTheDevice) {
  const StreamHandle stream = NewStream();
  Range block{.size = MiB(4)};
  TARN_ASSERT_OK(driver().AllocatePlain(context(), block.size, block.start));
  EXPECT_EQ(block.start.value() % 256, 0U);
  rig().Hold(stream);
  rig().Use(block, stream);
  const EventHandle used = RecordOn(stream);

  std::thread releaser([&] {
    std::this_thread::sleep_for(milliseconds(20));
    rig().Go();
  });
  TARN_EXPECT_OK(driver().FreePlain(block.start));
  TARN_EXPECT_OK(driver().QueryEvent(used));
  releaser.join();
  EXPECT_EQ(driver().FreePlain(block.start), Code::kInvalidValue);
}

TEST_F(DriverContract, APlainAllocationCanBeFreedInStreamOrder) {
  const StreamHandle stream = NewStream();
  Range block{.size = Bytes(1000)};
  TARN_ASSERT_OK(driver().AllocatePlain(context(), block.size, block.start));
  rig().Use(block, stream);
  TARN_EXPECT_OK(driver().FreePlainAsync(block.start, stream));
}

TEST_F(DriverContract, RefusesBadPlainAllocationsAndFrees) {
  Address block;
  EXPECT_EQ(driver().AllocatePlain(context(), info().capacity * 2, block), Code::kOutOfMemory);
  EXPECT_EQ(driver().AllocatePlain(context(), Bytes(), block), Code::kInvalidValue);
  EXPECT_EQ(block, Address());

  TARN_ASSERT_OK(driver().AllocatePlain(context(), MiB(4), block));
  const StreamHandle stream = NewStream();
  for (const auto& [name, bad] : {std::pair{"null", Address()},
                                  {"on the stack", Address::Of(&block)},
                                  {"inside a block", block + Bytes(256)}}) {
    EXPECT_EQ(driver().FreePlain(bad), Code::kInvalidValue) << name;
    EXPECT_EQ(driver().FreePlainAsync(bad, stream), Code::kInvalidValue) << name;
  }
  TARN_EXPECT_OK(driver().FreePlain(block));
}

TEST_F(DriverContract, AMappedPageIsNotAPlainAllocation) {
  const Range memory = NewMemory(1);
  EXPECT_EQ(driver().FreePlainAsync(memory.start, NewStream()), Code::kInvalidValue);
  EXPECT_EQ(driver().FreePlain(memory.start), Code::kInvalidValue);
  EXPECT_TRUE(rig().IsAccessible(memory));
}

TEST_F(DriverContract, OnlyPlainAllocationsAreExported) {
  IpcHandle handle{};
  EXPECT_EQ(driver().ExportPlain(NewMemory(1).start, handle), Code::kInvalidValue);
  Address plain;
  TARN_ASSERT_OK(driver().AllocatePlain(context(), MiB(4), plain));
  TARN_EXPECT_OK(driver().ExportPlain(plain, handle));
  EXPECT_NE(handle, IpcHandle{});
  TARN_EXPECT_OK(driver().FreePlain(plain));
}

TEST_F(DriverContract, TellsWhichDevicesHaveAContext) {
  EXPECT_TRUE(driver().HasCurrentContext());
  EXPECT_EQ(driver().ActiveDevices(), std::vector{kDevice});
}

TEST_F(DriverContract, ADeviceIsItsOwnPeer) {
  TARN_EXPECT_OK(driver().CanAccessPeer(kDevice, kDevice));
  TARN_EXPECT_OK(driver().EnablePeerAccess(context(), context()));
  EXPECT_EQ(driver().CanAccessPeer(DeviceId{1000}, kDevice), Code::kInvalidDevice);
}

TEST_F(DriverContract, ReadsAndWritesFollowTheStreamOnDeviceAndPinnedMemory) {
  const StreamHandle stream = NewStream();
  Address pinned;
  TARN_ASSERT_OK(driver().AllocateHost(context(), MiB(1), pinned));
  for (const Address start : {NewMemory(2).start + unit() - Bytes(3), pinned + Bytes(5)}) {
    const Data written{1, 2, 3, 4};
    Data read(6);
    TARN_EXPECT_OK(driver().Fill({start, Bytes(6)}, 9, stream));
    TARN_EXPECT_OK(driver().Write(written.data(), {start + Bytes(1), Bytes(4)}, stream));
    TARN_EXPECT_OK(driver().Fill({start + Bytes(2), Bytes(1)}, 7, stream));
    TARN_EXPECT_OK(driver().Read({start, Bytes(6)}, read.data(), stream));
    EXPECT_EQ(read, (Data{9, 1, 7, 3, 4, 9}));
  }
  TARN_EXPECT_OK(driver().FreeHost(pinned));
}

TEST_F(DriverContract, RefusesBadPinnedAllocationsAndFrees) {
  Address pinned;
  EXPECT_EQ(driver().AllocateHost(context(), driver().HostCapacity() * 2, pinned),
            Code::kOutOfMemory);
  EXPECT_EQ(driver().AllocateHost(context(), Bytes(), pinned), Code::kInvalidValue);
  Address plain;
  TARN_ASSERT_OK(driver().AllocateHost(context(), MiB(4), pinned));
  TARN_ASSERT_OK(driver().AllocatePlain(context(), MiB(4), plain));
  for (const auto& [name, bad] : {std::pair{"null", Address()},
                                  {"on the stack", Address::Of(&pinned)},
                                  {"on the device", plain}}) {
    EXPECT_EQ(driver().FreeHost(bad), Code::kInvalidValue) << name;
  }
  EXPECT_EQ(driver().FreePlain(pinned), Code::kInvalidValue);
  TARN_EXPECT_OK(driver().FreePlain(plain));
  TARN_EXPECT_OK(driver().FreeHost(pinned));
  EXPECT_EQ(driver().FreeHost(pinned), Code::kInvalidValue);
}

TEST_F(DriverContract, AStreamCanBeCreatedInAContextThatIsNotCurrent) {
  Context second;
  rig().InSecondContext([&] {
    TARN_ASSERT_OK(driver().CurrentContext(second));
    EXPECT_TRUE(driver().IsAlive(second));
    StreamHandle stream{};
    Context owner;
    TARN_ASSERT_OK(driver().CreateStreamIn(context(), stream));
    TARN_EXPECT_OK(driver().StreamContext(stream, owner));
    EXPECT_TRUE(owner == context());
    TARN_EXPECT_OK(driver().DestroyStream(stream));
  });
  EXPECT_FALSE(driver().IsAlive(second));
  EXPECT_TRUE(driver().IsAlive(context()));
}

TEST_F(DriverContract, AResetEndsTheContextAndKeepsMappedPages) {
  InChildProcess([&] {
    const Range word{NewMemory(1).start, Bytes(1)};
    Address plain;
    TARN_ASSERT_OK(driver().AllocatePlain(context(), MiB(4), plain));
    uint8_t value = 42;
    TARN_ASSERT_OK(driver().Write(&value, word, kLegacyStream));
    const StreamId legacy = IdOf(kLegacyStream);

    rig().ResetDevice();
    EXPECT_FALSE(driver().IsAlive(context()));
    EXPECT_NE(IdOf(kLegacyStream), legacy);
    Context after;
    TARN_ASSERT_OK(driver().CurrentContext(after));
    EXPECT_EQ(after.handle, context().handle);
    EXPECT_NE(after.id, context().id);
    EXPECT_TRUE(driver().IsAlive(after));
    EXPECT_FALSE(driver().IsAlive(context()));

    EXPECT_EQ(driver().FreePlain(plain), Code::kInvalidValue);
    value = 0;
    TARN_EXPECT_OK(driver().Read(word, &value, kLegacyStream));
    EXPECT_EQ(value, 42);
    TARN_EXPECT_OK(driver().Unmap({word.start, unit()}));
  });
}

TEST_F(DriverContract, AStickyErrorIsNeverMistakenForShortageOrDelay) {
  InChildProcess([&] {
    const StreamHandle stream = NewStream();
    const EventHandle event = RecordOn(stream);
    const Range memory = NewMemory(1);
    rig().Fault();
    Address start;
    EventHandle fresh{};
    Bytes free;
    StreamState state;
    Context owner;
    const std::vector<Code> codes = {
        driver().Identify(stream, state),
        driver().StreamContext(stream, owner),
        driver().QueryEvent(event),
        driver().RecordEvent(event, stream),
        driver().RecordContextEvent(context(), event),
        driver().CreateEvent(context(), EventKind::kFence, fresh),
        driver().SynchronizeStream(stream),
        driver().SynchronizeContext(context()),
        driver().Fill(memory, 0, stream),
        driver().FreeMemory(context(), free),
        driver().AllocatePlain(context(), MiB(4), start),
        driver().AllocateHost(context(), MiB(4), start),
    };
    EXPECT_EQ(codes, std::vector<Code>(codes.size(), Code::kIllegalAddress));
    EXPECT_TRUE(driver().IsAlive(context()));
    TARN_EXPECT_OK(driver().CurrentContext(owner));
    NewMemory(1);  // Pages belong to no context.
  });
}

}  // namespace
}  // namespace tarn
