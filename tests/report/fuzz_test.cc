// Feeds the readers damaged files. Under the sanitizers this also finds overflows and bad reads.
#include <gtest/gtest.h>

#include <fstream>
#include <random>
#include <set>
#include <sstream>

#include "tools/report/document/document.h"
#include "tools/report/export/exports.h"
#include "tools/report/page/page.h"
#include "tools/report/table/forms.h"
#include "tools/trace/event_reader.h"

namespace tarn::report {
namespace {

constexpr uint64_t kSeeds = 600;

std::string Damaged(std::string bytes, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (uint64_t edits = 1 + random() % 6; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size();
    const uint64_t choice = random() % 16;
    if (choice == 0) {
      bytes.resize(at);
    } else if (choice == 1) {
      bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 200));
    } else if (choice < 5) {
      bytes.replace(at, 8, 8, choice == 2 ? '\0' : '\xff');
    } else {
      bytes[at] = static_cast<char>(random());
    }
  }
  return bytes;
}

void CheckSums(const Analysis& analysis) {
  for (const auto& [stream, time] : analysis.streams.streams) {
    EXPECT_EQ(
        time[State::kBusy] + time[State::kWaiting] + time[State::kIdle] + time[State::kUnobserved],
        analysis.selection.device.length());
  }
  for (const auto& [device, memory] : analysis.memory.devices) {
    uint64_t held = 0;
    for (const Holding& holding : memory.at_peak) held += holding.bytes;
    EXPECT_EQ(held, memory.peak_live);
    for (const Holding& holding : memory.at_end) held += holding.bytes;
    EXPECT_EQ(held, memory.peak_live + memory.live_at_end);
  }
}

std::string Sample() {
  std::ostringstream sample;
  sample << std::ifstream("tests/report/version1.tarn").rdbuf();
  return sample.str();
}

TEST(Fuzz, ADamagedProfileIsRefusedOrAddsUp) {
  const std::string sample = Sample();
  uint64_t reported = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    const std::string bytes = Damaged(sample, seed);
    Result<Profile> profile = ParseProfile(bytes);
    if (!profile.ok()) continue;
    const auto job =
        Analyse({*profile}, seed % 2 == 0 ? std::nullopt : std::optional(StepRange{1, 2}));
    if (!job.ok()) continue;
    ++reported;
    CheckSums(job->front());
    std::ostringstream out;
    const Document report = ReportOf(*job, static_cast<OpGrouping>(seed % 3));
    WriteText(report, SIZE_MAX, out);
    WriteJson(DiffOf(job->front(), job->front(), OpGrouping::kName), out);
    WritePerfetto(*job, out);
    WriteRmmLog(*profile, 0, out);
    EXPECT_EQ(out.str().find('\x1b'), std::string::npos);
    WritePage(*job, report, out);
  }
  EXPECT_GT(reported, kSeeds / 2);
}

// Makes each op a part of one of a few collectives, and each phase a backward pass.
void MakeCollective(Profile& profile, std::mt19937& random) {
  const profile::OpId backward = profile.Derive("backward", "", Activity::kPhase);
  const profile::OpId transfer = profile.Derive("", "all-reduce", Activity::kCommunication);
  for (auto& [stream, spans] : profile.spans) {
    for (auto& stored : spans) {
      profile::SpanRecord span = stored.Load();
      const Activity activity = profile.Op(span.op).activity;
      if (activity == Activity::kWait) continue;
      span.op = activity == Activity::kPhase ? backward : transfer;
      span.collective = random() % 3;
      stored = profile.Derive(span);
    }
  }
}

TEST(Fuzz, DamagedRanksAddUp) {
  const std::string sample = Sample();
  uint64_t waited = 0;
  for (uint64_t seed = 0; seed < kSeeds / 3; ++seed) {
    SCOPED_TRACE(seed);
    const std::string bytes = Damaged(sample, seed);
    const Result<Profile> damaged = ParseProfile(bytes);
    if (!damaged.ok()) continue;
    std::vector<Profile> ranks = {*ParseProfile(sample), *damaged};
    ranks[1].rank = 1;
    std::mt19937 random(seed);
    for (Profile& rank : ranks) MakeCollective(rank, random);
    const auto job = Analyse(std::move(ranks), std::nullopt);
    ASSERT_TRUE(job.ok());
    for (const Analysis& analysis : *job) {
      CheckSums(analysis);
      EXPECT_LE(analysis.communication.total.hidden, analysis.communication.total.transfer);
      waited += analysis.communication.total.waiting != 0 ? 1 : 0;
    }
    std::ostringstream out;
    WriteJson(ReportOf(*job, OpGrouping::kKind), out);
  }
  EXPECT_GT(waited, kSeeds / 6);
}

TEST(Fuzz, ADamagedLogIsRefusedOrFreesOnlyLiveSlots) {
  const std::string path = testing::TempDir() + "log.csv";
  std::string sample = "Thread,Time,Action,Pointer,Size,Stream\n";
  for (int i = 0; i < 8; ++i) sample += "1,0,allocate,0xa0,\"1,024\",0x2\r\n1,0,free,0xa0,1024,0\n";
  uint64_t events = 0;
  for (uint64_t seed = 0; seed < kSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::ofstream(path) << Damaged(sample, seed);
    trace::EventReader reader(path);
    std::set<uint32_t> live;
    trace::Event event;
    Result<bool> more = reader.Next(event);
    for (; more.ok() && *more; more = reader.Next(event), ++events) {
      EXPECT_TRUE(event.action == trace::Action::kAllocate ? live.insert(event.slot).second
                                                           : live.erase(event.slot) == 1);
    }
    EXPECT_TRUE(more.ok() || more.status().message().starts_with(path)) << more.status().message();
  }
  EXPECT_GT(events, kSeeds);
}

}  // namespace
}  // namespace tarn::report
