// A simulated GPU, on which each allocator stands for a process.
#ifndef TARN_TESTS_LIVE_MACHINE_H_
#define TARN_TESTS_LIVE_MACHINE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <deque>
#include <filesystem>
#include <string>
#include <thread>

#include "allocator/driver/sim/sim_driver.h"
#include "allocator/pool/allocator.h"
#include "tests/support/printers.h"

namespace tarn::live {

// Its work finishes only when a test, or a wait in the allocator, says so.
class Machine : public testing::Test {
 protected:
  ~Machine() override {
    EXPECT_THAT(sim_.Violations(), testing::IsEmpty());
    sim_.GoAll();
    std::filesystem::remove_all(folder_);
  }

  Allocator& NewProcess(std::string_view options = "") {
    const Result<Options> parsed = ParseOptions(options);
    EXPECT_EQ(parsed.status().message(), "");
    return processes_.emplace_back(sim_, *parsed);
  }

  StreamHandle NewStream() {
    StreamHandle stream{};
    EXPECT_EQ(sim_.CreateStream(StreamKind::kNonBlocking, 0, stream), Code::kOk);
    return stream;
  }

  // It also queues work on the block.
  Range Allocate(Allocator& process, Bytes size, StreamHandle stream, Pool* pool = nullptr) {
    const Result<Address> start = process.AllocateAsync(size, stream, Contents::kAny, pool);
    EXPECT_EQ(start.status().message(), "");
    if (!start.ok()) return {};
    sim_.HandOut({*start, size}, stream);
    sim_.Use({*start, size}, stream);
    return {*start, size};
  }

  void Free(Allocator& process, Range block, StreamHandle stream) {
    sim_.TakeBack(block.start);
    EXPECT_EQ(process.FreeAsync(block.start, stream).message(), "");
  }

  // It makes no driver call.
  static Bytes Reserved(Allocator& process) { return (*process.DefaultPool({}))->reserved(); }

  // The limit only keeps a broken test from hanging.
  template <typename Condition>
  static bool Eventually(Condition condition) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!condition()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
  }

  const std::string folder_ = testing::TempDir() + "live" + std::to_string(getpid());
  SimDriver sim_{{.capacity = GiB(10), .progress = Progress::kManual}};

 private:
  std::deque<Allocator> processes_;
};

}  // namespace tarn::live

#endif  // TARN_TESTS_LIVE_MACHINE_H_
