// The contract for host buffers, and the copies of a pause.
#include "tests/driver/contract.h"

namespace tarn {
namespace {

TEST_F(DriverContract, CopiesGoThroughAHostBufferInStreamOrderAndAcrossPages) {
  const Range from = NewMemory(2);
  const Range to = NewMemory(2);
  const StreamHandle stream = NewStream();
  Range buffer{Address(), from.size};
  TARN_ASSERT_OK(driver().AllocateHostBuffer(context(), buffer.size, buffer.start));
  TARN_EXPECT_OK(driver().Fill(from, 0x5A, stream));
  TARN_EXPECT_OK(driver().Fill(to, 0, stream));
  TARN_EXPECT_OK(driver().SynchronizeStream(stream));

  rig().Hold(stream);
  TARN_EXPECT_OK(driver().QueueCopy(from, buffer.start, stream));
  TARN_EXPECT_OK(driver().QueueCopy(buffer, to.start, stream));
  EXPECT_EQ(Settled(RecordOn(stream)), Code::kNotReady) << "A copy waited for its stream";
  rig().Go();
  TARN_EXPECT_OK(driver().SynchronizeStream(stream));
  EXPECT_TRUE(rig().WasFilled(to, 0x5A));
  uint8_t last = 0;
  driver().ReadHostBuffer({buffer.end() - Bytes(1), Bytes(1)}, &last);
  EXPECT_EQ(last, 0x5A);
  TARN_EXPECT_OK(driver().FreeHostBuffer(context(), buffer));
}

TEST_F(DriverContract, ACopyFromAHostBufferLeavesACaptureValid) {
  const Range memory = NewMemory(1);
  const StreamHandle capturing = NewStream();
  const StreamHandle idle = NewStream();
  Range buffer{Address(), memory.size};
  TARN_ASSERT_OK(driver().AllocateHostBuffer(context(), buffer.size, buffer.start));
  TARN_EXPECT_OK(rig().BeginGlobalCapture(capturing));
  TARN_EXPECT_OK(driver().QueueCopy(buffer, memory.start, idle));
  TARN_EXPECT_OK(driver().SynchronizeStream(idle));
  TARN_EXPECT_OK(rig().EndCapture(capturing));
  TARN_EXPECT_OK(driver().FreeHostBuffer(context(), buffer));
}

TEST_F(DriverContract, RefusesAHostBufferThatTheHostCannotHold) {
  EXPECT_GT(driver().HostAvailable(), Bytes());
  EXPECT_LE(driver().HostAvailable(), driver().HostCapacity());
  Address start;
  const Bytes too_much = RoundUp(driver().HostCapacity(), MiB(2)) + MiB(2);
  EXPECT_EQ(driver().AllocateHostBuffer(context(), too_much, start), Code::kOutOfMemory);
  EXPECT_FALSE(start);
}

}  // namespace
}  // namespace tarn
