#include "allocator/pool/options.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "allocator/base/size_text.h"
#include "tests/support/printers.h"

namespace tarn {
namespace {

TEST(Sizes, AreReadAsPeopleWriteThem) {
  const std::pair<const char*, Bytes> cases[] = {
      {"4096", KiB(4)},    {"0", Bytes()},    {" 1.5 gib ", MiB(1536)},     {"20G", GiB(20)},
      {"512Mi", MiB(512)}, {"7 B", Bytes(7)}, {"2GB", Bytes(2'000'000'000)}};
  for (const auto& [text, size] : cases) {
    const Result<Bytes> parsed = ParseSize(text);
    ASSERT_TRUE(parsed.ok()) << text;
    EXPECT_EQ(*parsed, size) << text;
  }
  for (const char* text :
       {"", "GiB", "-1", "1.5", "1e3", "nan", "inf", "3 apples", "9999999999TiB"}) {
    EXPECT_EQ(ParseSize(text).status().code(), Code::kInvalidValue) << text;
  }
}

TEST(Sizes, AreWrittenInBinaryUnits) {
  EXPECT_EQ(FormatSize(Bytes(1023)), "1023 B");
  EXPECT_EQ(FormatSize(MiB(1536)), "1.50 GiB");
  EXPECT_EQ(FormatSize(Bytes::Max()), "16.00 EiB");
}

TEST(Options, TakeAnyCaseAndSpacingAndKeepTheRest) {
  const Result<Options> options =
      ParseOptions(" Limit = 20GiB ,,ZERO=Always; timeout=250 ms,", {.free = FreePolicy::kDefer});
  ASSERT_EQ(options.status().message(), "");
  EXPECT_EQ(options->limit, GiB(20));
  EXPECT_EQ(options->zero, ZeroPolicy::kAlways);
  EXPECT_EQ(options->timeout, std::chrono::milliseconds(250));
  EXPECT_EQ(options->free, FreePolicy::kDefer);
  EXPECT_EQ(ParseOptions("limit=none", *options)->limit, Bytes::Max());
}

TEST(Options, ErrorsNameWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"limt=1GiB", "unknown option 'limt'"},
      {"limit", "'limit' needs a value"},
      {"headroom=lots", "option 'headroom': 'lots' is not a size"},
      {"backing=gold", "'gold' is not one of auto, mapped, plain, separate"},
      {"timeout=5", "'5' is not a time"},
      {"limit=1,5GiB", "unknown option '5GiB'"}};
  for (const auto& [text, message] : cases) {
    const Status status = ParseOptions(text).status();
    EXPECT_NE(status.message().find(message), std::string::npos) << status.message();
  }
}

TEST(Options, BadProfileOptionsAreNamed) {
  for (const std::string key : {"history=1", "history=2GiB", "stacks=65", "stacks=-1", "stacks=4x",
                                "kernels=yes", "nvtx=1", "timing=all"}) {
    EXPECT_THAT(std::string(ParseOptions(key).status().message()),
                testing::HasSubstr("option '" + key.substr(0, key.find('='))));
  }
}

}  // namespace
}  // namespace tarn
