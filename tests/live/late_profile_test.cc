#include "allocator/live/late_profile.h"

#include <array>
#include <map>

#include "tests/live/machine.h"
#include "tests/profile/recorded.h"

namespace tarn::live {
namespace {

using profile::Recorded;

class LateProfiles : public Machine {
 protected:
  LateProfiles() { std::filesystem::create_directories(folder_); }

  static std::vector<uint64_t> SizesIn(const std::string& file) {
    std::vector<uint64_t> sizes;
    for (const auto& block : Recorded(file).All<profile::AllocateRecord>()) {
      sizes.push_back(block.size);
    }
    return sizes;
  }

  const std::string file_ = folder_ + "/run.tarn";
  const StreamHandle stream_ = NewStream();
};

TEST_F(LateProfiles, BeginWithWhatExistsAndLeaveNoCostBehind) {
  Allocator& process = NewProcess();
  ASSERT_TRUE(process.NameStream(stream_, "main").ok());
  Free(process, Allocate(process, Bytes(1), stream_), stream_);
  const Range older = Allocate(process, Bytes(2), stream_);
  ASSERT_EQ(StartProfile(process, file_).message(), "");
  EXPECT_TRUE(process.profiler().Times(profile::Activity::kCompute));
  Allocate(process, Bytes(3), stream_);
  Free(process, older, stream_);
  ASSERT_EQ(process.profiler().Stop().message(), "");
  EXPECT_FALSE(process.profiler().watching());
  Allocate(process, Bytes(4), stream_);

  const Recorded recorded(file_);
  EXPECT_THAT(SizesIn(file_), testing::ElementsAre(2, 3));
  EXPECT_EQ(recorded.All<profile::FreeRecord>().size(), 1);
  EXPECT_EQ(recorded.All<profile::PoolEventRecord>().at(0).reserved, MiB(2).count());
  EXPECT_EQ(recorded.Text(recorded.All<profile::StreamRecord>().at(0).name), "main");
  EXPECT_EQ(recorded.All<profile::EndRecord>().size(), 1);
}

TEST_F(LateProfiles, KnowTheSitesOfOlderTensors) {
  Allocator& process = NewProcess();
  Catalog& catalog = process.profiler().catalog();
  static SiteId site;
  site = catalog.Intern(std::array{"model.py:7 in __init__"});
  process.tensors().SetSiteHook([] { return static_cast<uint32_t>(site); });
  Pool& pool = **process.DefaultPool(DeviceId{0});
  process.profiler().OpenScope("weights");
  for (const Bytes size : {MiB(2), Bytes(1)}) {
    ASSERT_TRUE(process.AllocateTensor(size, stream_, pool, nullptr).ok());
  }
  ASSERT_EQ(StartProfile(process, file_).message(), "");
  process.profiler().Finish();

  std::map<uint64_t, profile::FrameId> stacks;
  const Recorded recorded(file_);
  for (const auto& block : recorded.All<profile::AllocateRecord>()) {
    EXPECT_EQ(recorded.Text(block.tag), "weights");
    stacks[block.size] = block.stack;
  }
  EXPECT_EQ(stacks.at(MiB(2).count()), catalog.SiteOf(site).stack);
  EXPECT_EQ(stacks.at(512), profile::FrameId());
}

TEST_F(LateProfiles, ASecondHasItsOwnStartAndKeepsTheFirst) {
  Allocator& process = NewProcess("profile=" + file_);
  Free(process, Allocate(process, Bytes(1), stream_), stream_);
  EXPECT_EQ(StartProfile(process, file_).code(), Code::kNotPermitted);
  ASSERT_EQ(process.profiler().Stop().message(), "");
  EXPECT_EQ(process.profiler().Stop().code(), Code::kNotPermitted);
  ASSERT_EQ(StartProfile(process, file_).message(), "");
  Allocate(process, Bytes(2), stream_);
  process.profiler().Finish();

  EXPECT_THAT(SizesIn(file_ + ".1"), testing::ElementsAre(1));
  EXPECT_THAT(SizesIn(file_), testing::ElementsAre(2));
  EXPECT_GE(Recorded(file_).All<profile::ProcessRecord>().at(0).time,
            Recorded(file_ + ".1").All<profile::EndRecord>().at(0).time);
}

TEST_F(LateProfiles, OneThatCannotStartChangesNothing) {
  Allocator& process = NewProcess("history=1MiB");
  Free(process, Allocate(process, Bytes(1), stream_), stream_);
  EXPECT_THAT(std::string(StartProfile(process, folder_ + "/absent/x").message()),
              testing::HasSubstr("cannot write the profile"));
  EXPECT_EQ(StartProfile(process, "").code(), Code::kInvalidValue);
  ASSERT_EQ(process.profiler().Save(file_).message(), "");
  EXPECT_THAT(SizesIn(file_), testing::ElementsAre(1));
}

TEST_F(LateProfiles, AHookForProfilesRunsOnlyDuringOne) {
  Allocator& process = NewProcess();
  int calls = 0;
  process.profiler().SetFrameHook([&](size_t, std::string&) { ++calls; },
                                  Profiler::HookUse::kWhileRecording);
  EXPECT_FALSE(process.profiler().watching());
  ASSERT_EQ(StartProfile(process, file_).message(), "");
  Allocate(process, KiB(1), stream_);
  ASSERT_EQ(process.profiler().Stop().message(), "");
  Allocate(process, KiB(1), stream_);
  EXPECT_EQ(calls, 1);
}

TEST_F(LateProfiles, StartAndStopWhileThreadsAllocate) {
  Allocator& process = NewProcess("history=4KiB");
  std::atomic<bool> done{false};
  std::atomic<uint64_t> cycles{0};
  const auto work = [&] {
    for (const StreamHandle stream = NewStream(); !done; ++cycles) {
      EXPECT_TRUE(process.FreeAsync(*process.AllocateAsync(KiB(1), stream), stream).ok());
    }
  };
  std::thread first(work);
  std::thread second(work);
  for (int i = 0; i < 10; ++i) {
    const std::string file = folder_ + "/" + std::to_string(i);
    EXPECT_EQ(StartProfile(process, file).message(), "");
    EXPECT_TRUE(Eventually([&, enough = cycles + 102] { return cycles >= enough; }));
    EXPECT_EQ(process.profiler().Stop().message(), "");
    EXPECT_GE(SizesIn(file).size(), 100);
  }
  done = true;
  first.join();
  second.join();
}

}  // namespace
}  // namespace tarn::live
