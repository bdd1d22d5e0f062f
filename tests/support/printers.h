// Makes GoogleTest's failures show Tarn's types readably.
#ifndef TARN_TESTS_SUPPORT_PRINTERS_H_
#define TARN_TESTS_SUPPORT_PRINTERS_H_

#include <gtest/gtest.h>

#include <ostream>

#include "allocator/base/size_text.h"
#include "allocator/base/status.h"
#include "allocator/base/units.h"

namespace tarn {

inline void PrintTo(Code code, std::ostream* out) { *out << "code " << static_cast<int>(code); }

inline void PrintTo(Bytes size, std::ostream* out) {
  *out << FormatSize(size) << " (" << size.count() << ")";
}

inline void PrintTo(Address address, std::ostream* out) { *out << address.pointer(); }

inline void PrintTo(Range range, std::ostream* out) {
  *out << FormatSize(range.size) << " at " << range.start.pointer();
}

inline void PrintTo(StreamId id, std::ostream* out) { *out << static_cast<uint64_t>(id); }
inline void PrintTo(DeviceId id, std::ostream* out) { *out << static_cast<int>(id); }

namespace test_support {

inline testing::AssertionResult IsOk(Code code) {
  if (code == Code::kOk) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "code " << static_cast<int>(code);
}

inline testing::AssertionResult IsOk(const Status& status) {
  return IsOk(status.code()) << ": " << status.message();
}

template <typename T>
testing::AssertionResult IsOk(const Result<T>& result) {
  return IsOk(result.status());
}

}  // namespace test_support
}  // namespace tarn

// For a Code, a Status or a Result.
#define TARN_EXPECT_OK(expression) EXPECT_TRUE(::tarn::test_support::IsOk(expression))
#define TARN_ASSERT_OK(expression) ASSERT_TRUE(::tarn::test_support::IsOk(expression))

#endif  // TARN_TESTS_SUPPORT_PRINTERS_H_
