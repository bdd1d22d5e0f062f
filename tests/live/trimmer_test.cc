#include "allocator/live/trimmer.h"

#include "tests/live/machine.h"

namespace tarn::live {
namespace {

// The rule alone, in seconds of the test's own.
class Idling : public Machine {
 protected:
  // Runs `each_second` and then the rule. Returns how many trims it asked for.
  template <typename Step>
  int Run(int seconds, Step each_second) {
    Pool& pool = **process_.DefaultPool({});
    int trims = 0;
    for (int i = 0; i < seconds; ++i) {
      each_second();
      const std::optional<Bytes> keep =
          rule_.Look(pool, std::chrono::seconds(++now_), process_.options().live.idle);
      if (!keep) continue;
      EXPECT_TRUE(pool.Release(*keep, Blocking::kForbidden).ok());
      ++trims;
    }
    process_.CheckInvariants();
    return trims;
  }
  int Rest(int seconds) {
    return Run(seconds, [&] { sim_.FinishAll(); });
  }
  void Cycle(Bytes size) { Free(process_, Allocate(process_, size, stream_), stream_); }

  Allocator& process_ = NewProcess("idle=30s");
  const StreamHandle stream_ = NewStream();
  IdleRule rule_;
  int now_ = 0;
};

TEST_F(Idling, PagesOfASilentStreamGoAfterTheIdleTimeAndNoSooner) {
  Allocate(process_, MiB(128), stream_);
  // Far more frees than a stream fences unasked.
  for (int i = 0; i < 1000; ++i) Cycle(GiB(2));
  const Bytes peak = Reserved(process_);
  Rest(30);
  EXPECT_EQ(Reserved(process_), peak);
  Rest(3);
  EXPECT_EQ(Reserved(process_), MiB(128));
  EXPECT_EQ(Rest(100), 0);
}

TEST_F(Idling, MemoryThatIsUsedOnlyBetweenLooksStays) {
  Cycle(GiB(2));
  const auto step = [&] {
    if (now_ % 20 == 0) Cycle(GiB(2));
    sim_.FinishAll();
  };
  EXPECT_EQ(Run(200, step), 0);
}

TEST_F(Idling, ABusyProgramLosesOnlyWhatAnEarlierPeakLeft) {
  Cycle(GiB(8));
  const auto step = [&] {
    Cycle(GiB(1));
    sim_.FinishAll();
  };
  Run(40, step);
  EXPECT_LE(Reserved(process_), GiB(1) + MiB(128));
  const uint64_t created = sim_.calls().Count(DriverCall::kCreatePage);
  Run(200, step);
  EXPECT_EQ(sim_.calls().Count(DriverCall::kCreatePage), created);
}

TEST_F(Idling, BytesThatQueuedWorkUsesStay) {
  const StreamHandle other = NewStream();
  const Range shared = Allocate(process_, GiB(1), stream_);
  const Range own = Allocate(process_, GiB(2), stream_);
  sim_.Order(stream_, other);
  sim_.Hold(other);
  sim_.Use(shared, other);
  ASSERT_TRUE(process_.RecordStream(shared.start, other).ok());
  sim_.Hold(stream_);
  sim_.Use(own, stream_);
  Free(process_, shared, stream_);
  Free(process_, own, stream_);
  Rest(100);
  EXPECT_EQ(Reserved(process_), GiB(3));
  sim_.Go(stream_);
  Rest(40);
  EXPECT_EQ(Reserved(process_), GiB(1));
  sim_.Go(other);
  Rest(40);
  EXPECT_EQ(Reserved(process_), Bytes());
}

TEST_F(Idling, ADroppedBlockStaysUntilAFenceOrItsStreamsNextAllocation) {
  const Address block =
      *process_.AllocateAsync(GiB(2), stream_, Contents::kAny, nullptr, TensorWord::kMark);
  ASSERT_TRUE(process_.DropIfPlain(block));
  Rest(100);
  EXPECT_EQ(Reserved(process_), GiB(2));
  EXPECT_TRUE(rule_.wants_fence());
  Allocate(process_, KiB(1), stream_);
  Rest(40);
  EXPECT_EQ(Reserved(process_), MiB(2));
}

class Trimming : public Machine {
 protected:
  bool HasOffers(size_t count) {
    return Eventually(
        [&] { return Folder::Open(folder_, Folder::IfMissing::kMake)->Sweep().size() == count; });
  }
};

TEST_F(Trimming, WhatASilentProcessDroppedGoesBackOnceEveryStreamHasFinished) {
  for (const bool drops : {true, false}) {
    Allocator& process = NewProcess("idle=1ms");
    const StreamHandle undeclared = NewStream();
    const Range block{
        *process.AllocateAsync(GiB(2), NewStream(), Contents::kAny, nullptr, TensorWord::kMark),
        GiB(2)};
    sim_.Use(block, undeclared);
    ASSERT_TRUE(drops ? process.DropIfPlain(block.start) : process.FreeToOwner(block.start).ok());
    const auto fences = [&] { return sim_.calls().Count(DriverCall::kRecordContextEvent); };
    const uint64_t before = fences();
    const Trimmer trimmer(process, folder_);
    ASSERT_TRUE(Eventually([&] { return fences() > before + 3; }));
    EXPECT_EQ(Reserved(process), GiB(2));
    EXPECT_TRUE(Eventually([&] {
      sim_.FinishAll();
      return !Reserved(process);
    }));
  }
}

TEST_F(Trimming, NeitherWaitsNorBreaksACaptureThatNobodyAnnounced) {
  Allocator& process = NewProcess("idle=0s");
  const StreamHandle stream = NewStream();
  const StreamHandle capturing = NewStream();
  Pool* const plain = *process.CreatePool({}, *ParseOptions("backing=plain", process.options()));
  Free(process, Allocate(process, MiB(64), stream, plain), stream);
  Free(process, Allocate(process, GiB(1), stream), stream);
  sim_.FinishAll();
  ASSERT_EQ(sim_.BeginCapture(capturing), Code::kOk);
  const uint64_t records = sim_.calls().Count(DriverCall::kRecordEvent);
  {
    const Trimmer trimmer(process, folder_);
    EXPECT_TRUE(Eventually([&] { return !Reserved(process); }));
  }
  EXPECT_EQ(sim_.EndCapture(capturing), Code::kOk);
  EXPECT_EQ(sim_.calls().Count(DriverCall::kRecordEvent), records);
  for (const DriverCall call : {DriverCall::kRecordContextEvent, DriverCall::kSynchronizeContext,
                                DriverCall::kSynchronizeStream, DriverCall::kFreePlain}) {
    EXPECT_EQ(sim_.calls().Count(call), 0);
  }
  EXPECT_EQ(sim_.Now(), Duration());
}

TEST_F(Trimming, TakesNothingFromUnderBusyThreads) {
  Allocator& process = NewProcess("idle=0s,share=on");
  const Trimmer trimmer(process, folder_);
  std::atomic<bool> done{false};
  const auto work = [&] {
    const StreamHandle stream = NewStream();
    for (uint64_t i = 0; !done; ++i) {
      Free(process, Allocate(process, MiB(1 + i * 37 % 200), stream), stream);
      if (i % 3 == 0) sim_.Finish(stream);
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  std::thread first(work);
  std::thread second(work);
  ASSERT_TRUE(HasOffers(1));
  const Result<Folder> folder = Folder::Open(folder_, Folder::IfMissing::kFail);
  const std::string offered = folder->Sweep().at(0).name;
  const std::string asked = offered.substr(0, offered.rfind('.')) + ".asked";
  for (int i = 0; i < 10; ++i) {
    folder->Rename(offered, asked);
    const uint64_t released = sim_.calls().Count(DriverCall::kReleasePage);
    EXPECT_TRUE(Eventually([&] {
      folder->Rename(offered, asked);
      return sim_.calls().Count(DriverCall::kReleasePage) > released;
    }));
  }
  done = true;
  first.join();
  second.join();
}

TEST_F(Trimming, ProcessesThatShareCanPeakInTurn) {
  const std::array processes = {&NewProcess("share=on"), &NewProcess("share=on")};
  const std::array streams = {NewStream(), NewStream()};
  const Trimmer first(*processes[0], folder_);
  const Trimmer second(*processes[1], folder_);
  for (const size_t i : {0, 1}) Allocate(*processes[i], MiB(100), streams[i]);
  ASSERT_TRUE(HasOffers(2));
  for (const size_t i : {0, 1, 0, 1}) {
    Free(*processes[i], Allocate(*processes[i], GiB(7), streams[i]), streams[i]);
    sim_.FinishAll();
  }
}

TEST_F(Trimming, ANeighbourGivesWhatItsWorkFinishesWithDuringTheWait) {
  Allocator& holder = NewProcess("share=on");
  Allocator& asker = NewProcess("share=on");
  const Trimmer first(holder, folder_);
  const Trimmer second(asker, folder_);
  const StreamHandle stream = NewStream();
  sim_.Hold(stream);
  Free(holder, Allocate(holder, GiB(7), stream), stream);
  ASSERT_TRUE(HasOffers(1));
  EXPECT_EQ(asker.AllocateAsync(GiB(7), NewStream()).status().code(), Code::kOutOfMemory);
  EXPECT_EQ(Reserved(holder), GiB(7));

  std::atomic<int> queries{0};
  sim_.calls().Before(DriverCall::kQueryEvent, [&] {
    if (++queries != 3) return;
    sim_.GoAll();
    sim_.FinishAll();
  });
  Allocate(asker, GiB(7), NewStream());
  sim_.calls().Before(DriverCall::kQueryEvent, nullptr);
}

TEST_F(Trimming, NobodyIsAskedAboutALimitOrWithoutHavingOffered) {
  Allocator& holder = NewProcess("share=on");
  Allocator& keeper = NewProcess();
  Allocator& asker = NewProcess("share=on,limit=60%");
  const Trimmer first(holder, folder_);
  const Trimmer second(asker, folder_);
  const StreamHandle stream = NewStream();
  Free(holder, Allocate(holder, GiB(2), stream), stream);
  sim_.FinishAll();
  ASSERT_TRUE(HasOffers(1));
  EXPECT_FALSE(asker.AllocateAsync(GiB(7), NewStream()).ok());
  EXPECT_EQ(Reserved(holder), GiB(2));

  Free(keeper, Allocate(keeper, GiB(5), stream), stream);
  sim_.FinishAll();
  EXPECT_FALSE(asker.AllocateAsync(GiB(6), NewStream()).ok());
  EXPECT_EQ(Reserved(keeper), GiB(5));
}

}  // namespace
}  // namespace tarn::live
