#include "allocator/profile/identity.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <utility>

namespace tarn {
namespace {

int32_t NumberIn(const char* variable) {
  const char* const text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  int32_t number = -1;
  if (text != nullptr) std::from_chars(text, text + std::strlen(text), number);
  return number;
}

// The innermost launcher comes first: srun may start torchrun. SLURM_NTASKS would not do, as
// sbatch sets it and SLURM_PROCID for a script that is no rank.
std::optional<int32_t> Rank() {
  for (const auto& [rank, size] : {std::pair{"RANK", "WORLD_SIZE"},
                                   {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (NumberIn(rank) >= 0 && NumberIn(size) > 1) return NumberIn(rank);
  }
  return std::nullopt;
}

std::string Command() {
  std::ifstream arguments("/proc/self/cmdline");
  std::string command;
  for (std::string word; std::getline(arguments, word, '\0');) {
    command.append(command.empty() ? "" : " ").append(word);
  }
  return command;
}

}  // namespace

Identity Identity::OfThisProcess() {
  utsname system{};
  uname(&system);
  return {static_cast<uint32_t>(getpid()), Rank(), system.nodename, Command()};
}

std::string Identity::FileName(std::string_view pattern) const {
  std::string name;
  bool unique = false;
  while (!pattern.empty()) {
    const std::string_view pair = pattern.substr(0, 2);
    if (pair == "%p" || pair == "%r") {
      name += pair == "%p" ? std::to_string(pid) : std::to_string(rank.value_or(0));
      unique = true;
    } else if (pair == "%h") {
      name += host;
    } else {
      name += pattern.front();
      pattern.remove_prefix(1);
      continue;
    }
    pattern.remove_prefix(2);
  }
  return rank && !unique ? WithInfix(name, "rank" + std::to_string(*rank)) : name;
}

std::string WithInfix(std::string path, std::string_view infix) {
  const size_t file = path.rfind('/') + 1;
  const size_t dot = path.rfind('.');
  const size_t place = dot != std::string::npos && dot > file ? dot : path.size();
  return path.insert(place, std::string(".").append(infix));
}

}  // namespace tarn
