// The program that bundle_test.py bundles. SCENARIO chooses how its second case ends.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "tests/support/gpu.h"

namespace {

TEST(Bundled, FindsItsDataThroughItsEnvironment) {
  const char* path = std::getenv("DATA");
  ASSERT_NE(path, nullptr);
  EXPECT_TRUE(std::filesystem::exists(path));
}

TEST(Bundled, EndsAsTold) {
  const char* value = std::getenv("SCENARIO");
  const std::string_view scenario = value == nullptr ? "" : value;
  if (scenario == "skip") GTEST_SKIP() << "told to";
  if (scenario == "gpu") TARN_SKIP_WITHOUT_GPU();
  if (scenario == "crash") std::_Exit(3);
  if (scenario == "fail-at-exit") std::atexit([] { std::_Exit(3); });
  if (scenario == "hang") pause();
}

}  // namespace
