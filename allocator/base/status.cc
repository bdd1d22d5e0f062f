#include "allocator/base/status.h"

#include <cstdio>
#include <cstdlib>

namespace tarn {

Status::Status(Code code, std::string message)
    : error_(std::make_unique<Error>(Error{code, std::move(message)})) {}

void CheckFailed(const char* condition, const char* file, int line) {
  (void)std::fprintf(stderr, "tarn: %s:%d: broken invariant: %s\n", file, line, condition);
  std::abort();
}

}  // namespace tarn
