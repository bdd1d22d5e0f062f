// Which process this is, and which file is its own.
#ifndef TARN_ALLOCATOR_PROFILE_IDENTITY_H_
#define TARN_ALLOCATOR_PROFILE_IDENTITY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tarn {

struct Identity {
  uint32_t pid = 0;
  std::optional<int32_t> rank;  // In a job of several, under torchrun, mpirun or srun.
  std::string host;
  std::string command;

  static Identity OfThisProcess();

  // Replaces %p, %r and %h. With neither %p nor %r, rank 3's "run.tarn" is "run.rank3.tarn".
  std::string FileName(std::string_view pattern) const;
};

// "run.tarn" and "7" give "run.7.tarn".
std::string WithInfix(std::string path, std::string_view infix);

}  // namespace tarn

#endif  // TARN_ALLOCATOR_PROFILE_IDENTITY_H_
