// What the contract suite needs around a driver.
#ifndef TARN_TESTS_DRIVER_CONTRACT_H_
#define TARN_TESTS_DRIVER_CONTRACT_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "allocator/driver/driver.h"
#include "tests/support/printers.h"

namespace tarn {

inline constexpr DeviceId kDevice{0};

enum class CaptureMode : uint8_t { kGlobal, kThreadLocal, kRelaxed };

inline void OnNewThread(const std::function<void()>& body) { std::thread(body).join(); }

// A driver, and the things that a program does to the same device without it. At first, device
// 0's primary context is current.
class Rig {
 public:
  virtual ~Rig() = default;
  virtual Driver& driver() = 0;

  // Stalls the stream until Go, which ends every hold.
  virtual void Hold(StreamHandle stream) = 0;
  virtual void Go() = 0;
  // Queues a kernel that writes the range, and one that checks it.
  virtual void Use(Range range, StreamHandle stream) = 0;
  virtual void WaitEvent(StreamHandle stream, EventHandle event) = 0;
  // Makes `later` wait for `earlier`, which also forks and joins the streams of a capture.
  virtual void Order(StreamHandle earlier, StreamHandle later) = 0;
  virtual Code BeginCapture(StreamHandle stream, CaptureMode mode) = 0;
  Code BeginGlobalCapture(StreamHandle stream) {
    return BeginCapture(stream, CaptureMode::kGlobal);
  }
  // Destroys the graph, unless it is asked for.
  virtual Code EndCapture(StreamHandle stream, GraphHandle* graph) = 0;
  Code EndCapture(StreamHandle stream) { return EndCapture(stream, nullptr); }
  virtual size_t CountNodes(GraphHandle graph) = 0;
  virtual GraphHandle Clone(GraphHandle graph) = 0;
  virtual void DestroyGraph(GraphHandle graph) = 0;
  virtual GraphHandle Instantiate(GraphHandle graph) = 0;
  virtual void Launch(GraphHandle executable, StreamHandle stream) = 0;
  virtual void DestroyExecutable(GraphHandle executable) = 0;
  // After either of these, only the driver, ResetDevice and Order may be used.
  virtual void ResetDevice() = 0;
  virtual void Fault() = 0;  // With kIllegalAddress.
  // Calls `body` with a new context on device 0 current.
  virtual void InSecondContext(const std::function<void()>& body) = 0;
  virtual void MakeCurrent(const Context& context) = 0;

  // These may wait for the device.
  virtual bool IsAccessible(Range range) = 0;
  virtual bool AreSameBytes(Range first, Range second) = 0;
  virtual bool WasFilled(Range range, uint8_t value) = 0;
  // Empty unless memory was misused, or a call waited for a held stream.
  virtual std::string Problems() = 0;
};

// Defined by each test program. Leaves `rig` null if the test is skipped or has failed.
void MakeRig(std::unique_ptr<Rig>& rig);

// What its methods create is given back at the end of the test, unless they say otherwise.
class DriverContract : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  Rig& rig() { return *rig_; }
  Driver& driver() { return rig_->driver(); }
  const Context& context() const { return context_; }
  Bytes unit() const { return info_.granularity; }
  const DeviceInfo& info() const { return info_; }

  StreamHandle NewStream(StreamKind kind = StreamKind::kNonBlocking);
  EventHandle NewEvent(EventKind kind = EventKind::kFence);
  EventHandle RecordOn(StreamHandle stream, EventKind kind = EventKind::kFence);
  Range Reserve(Bytes size);
  PageHandle NewPage(Bytes size);
  void MapForUse(Range range, PageHandle page);
  // Adjacent pages of the smallest size.
  Range NewMemory(int pages);

  StreamId IdOf(StreamHandle stream);
  // Gives work that is not held the time to finish, and then asks.
  Code Settled(EventHandle event);

 private:
  std::unique_ptr<Rig> rig_;
  Context context_;
  DeviceInfo info_;
  std::vector<std::function<Code()>> undo_;
};

}  // namespace tarn

#endif  // TARN_TESTS_DRIVER_CONTRACT_H_
