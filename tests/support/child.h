// Runs part of a test in a process of its own.
#ifndef TARN_TESTS_SUPPORT_CHILD_H_
#define TARN_TESTS_SUPPORT_CHILD_H_

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <functional>

namespace tarn::test_support {

// The child is a new run of the program, as CUDA does not survive a fork. It repeats the test up
// to this call, runs `body`, and ends without exit handlers. Its failures fail the test, and so
// does a hang.
inline void InChildProcess(const std::function<void()>& body) {
  const auto run = [&] {
    alarm(20);
    body();
    const testing::TestResult& result =
        *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) {
      const testing::TestPartResult& part = result.GetTestPartResult(i);
      std::fprintf(stderr, "%s:%d: %s\n", part.file_name(), part.line_number(), part.message());
    }
    std::_Exit(result.Failed() ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), "");
}

}  // namespace tarn::test_support

#endif  // TARN_TESTS_SUPPORT_CHILD_H_
