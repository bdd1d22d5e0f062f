#include "tests/live/machine.h"

namespace tarn::live {
namespace {

using Percentages = Machine;

TEST_F(Percentages, AreOfThePoolsDevice) {
  Allocator& process = NewProcess("limit=50%,headroom=2.5 %,overflow=200%");
  const Options& options = (*process.DefaultPool({}))->options();
  EXPECT_EQ(process.Stats()->limit, GiB(5));
  EXPECT_EQ(options.headroom, MiB(256) + GiB(10) / 256);
  EXPECT_EQ(options.overflow, GiB(20));
  const StreamHandle stream = NewStream();
  Allocate(process, GiB(5), stream);
  Allocate(process, GiB(20), stream);
  EXPECT_EQ(process.AllocateAsync(MiB(1), stream).status().code(), Code::kOutOfMemory);
}

TEST_F(Percentages, GiveWayToALaterValue) {
  EXPECT_EQ(NewProcess("limit=50%,limit=1GiB").Stats()->limit, GiB(1));
  EXPECT_EQ(NewProcess("limit=50%,limit=none").Stats()->limit, Bytes::Max());
  EXPECT_EQ(NewProcess("limit=1GiB,limit=100%").Stats()->limit, GiB(10));
  EXPECT_EQ(ParseOptions("overflow=0%")->overflow, Bytes());
}

TEST(LiveOptions, BadOnesAreNamed) {
  for (const std::string text :
       {"limit=101%", "limit=-1%", "limit=%", "limit=nan%", "limit=5G%", "limit=5%%",
        "headroom=1e1%", "host_limit=50%", "history=1%", "idle=30", "share=yes", "publish=1"}) {
    EXPECT_THAT(std::string(ParseOptions(text).status().message()),
                testing::HasSubstr("option '" + text.substr(0, text.find('='))));
  }
}

}  // namespace
}  // namespace tarn::live
