#include "ops/comm/ranks/environment.h"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>

#include "allocator/base/digest.h"
#include "ops/comm/ranks/failure.h"
#include "ops/comm/ranks/interfaces.h"

namespace tarn::ops {
namespace {

constexpr int kMaxRanks = 1 << 16;

// The names of one launcher's variables.
struct Launcher {
  const char* sign;  // Set by this launcher, and by none that comes later in the list.
  const char* rank;
  const char* size;
  const char* local_rank;
  const char* local_size;
  const char* job;
  const char* part_of_job;
};

// The innermost comes first: srun may start torchrun, or mpirun's daemons. srun can also set
// PMI_RANK, and sbatch sets SLURM_PROCID for a script that is no rank.
constexpr std::array<Launcher, 4> kLaunchers = {{
    {"RANK", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_PORT",
     "TORCHELASTIC_RUN_ID"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "PMIX_NAMESPACE", ""},
    {"MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS", "", ""},
    {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE", "SLURM_JOB_ID", "SLURM_STEP_ID"},
}};
constexpr const Launcher* kTorchrun = &kLaunchers[0];
constexpr const Launcher* kHydra = &kLaunchers[2];
constexpr const Launcher* kSrun = &kLaunchers[3];

int NumberIn(const Variables& variables, const char* name, int least, int most) {
  const std::string text = variables(name);
  if (const std::optional<int> number = NumberBetween(text, least, most)) return *number;
  RefuseJob(fmt::format("{} must be a number from {} to {}, and is {}", name, least, most,
                        text.empty() ? "not set" : fmt::format("{:?}", text)));
}

// Of a list of Slurm's: "r[2-3]n[07,09],login" starts with "r2n07".
std::string FirstHost(std::string_view list) {
  std::string host;
  for (size_t i = 0; i < list.size() && list[i] != ','; ++i) {
    if (list[i] != '[') {
      host += list[i];
      continue;
    }
    host += list.substr(i + 1, list.find_first_of("-,]", i) - (i + 1));
    i = std::min(list.find(']', i), list.size());
  }
  return host;
}

// MPICH's mpirun names no job, but one process starts a machine's ranks and gives each a socket.
pid_t HydraProxy(const Variables& variables) {
  ucred proxy{.pid = getppid()};
  socklen_t size = sizeof proxy;
  if (const std::optional<int> socket = NumberBetween(variables("PMI_FD"), 0, INT_MAX)) {
    getsockopt(*socket, SOL_SOCKET, SO_PEERCRED, &proxy, &size);
  }
  return proxy.pid;
}

std::string FindRendezvous(const Variables& variables, const Launcher* launcher,
                           const Ranks& ranks) {
  const uint64_t digest = Digest(ranks.job);
  if (variables(launcher->local_size) == std::to_string(ranks.size)) {
    return fmt::format("@tarn-{}-{:x}", getuid(),
                       launcher == kHydra ? HydraProxy(variables) : digest);
  }
  std::string host = variables("MASTER_ADDR");
  if (host.empty() && launcher == kSrun) host = FirstHost(variables("SLURM_STEP_NODELIST"));
  if (host.empty()) {
    if (launcher != kTorchrun && !variables(launcher->job).empty()) {
      return fmt::format("file:.tarn-rendezvous-{:x}", digest);
    }
    RefuseJob("set MASTER_ADDR, on every rank, to the machine that runs rank 0");
  }
  // torchrun's agent listens on MASTER_PORT itself. The job's own port lies below those that
  // PyTorch and the kernel hand out.
  const bool given = !variables("MASTER_PORT").empty() && variables("TORCHELASTIC_RUN_ID").empty();
  const int port = given ? NumberIn(variables, "MASTER_PORT", 1, 65535) : 20000 + digest % 9000;
  // A script that does not count the local ranks says by this address that all are local.
  if (IsLoopback(host) && variables(launcher->local_size).empty()) {
    return fmt::format("@tarn-{}-{:x}-{}", getuid(), digest, port);
  }
  return fmt::format("{}:{}", host, port);
}

}  // namespace

Ranks RanksFrom(const Variables& variables) {
  const Launcher* const launcher = std::ranges::find_if(
      kLaunchers, [&](const Launcher& known) { return !variables(known.sign).empty(); });
  if (launcher == kLaunchers.end()) {
    if (NumberBetween(variables("WORLD_SIZE"), 2, INT_MAX)) {
      RefuseJob("WORLD_SIZE asks for several ranks, but RANK is not set");
    }
    return {};
  }
  Ranks ranks;
  ranks.size = NumberIn(variables, launcher->size, 1, kMaxRanks);
  ranks.rank = NumberIn(variables, launcher->rank, 0, ranks.size - 1);
  // A script that sets RANK from an outer launcher's variables often sets no LOCAL_RANK.
  const Launcher* const local =
      std::find_if(launcher, kLaunchers.end(),
                   [&](const Launcher& outer) { return !variables(outer.local_rank).empty(); });
  ranks.local_rank =
      local == kLaunchers.end() ? ranks.rank : NumberIn(variables, local->local_rank, 0, kMaxRanks);
  if (ranks.size == 1) return ranks;

  ranks.job = variables(launcher->job) + "." + variables(launcher->part_of_job);
  ranks.rendezvous = variables("TARN_RENDEZVOUS");
  if (ranks.rendezvous.empty()) ranks.rendezvous = FindRendezvous(variables, launcher, ranks);
  return ranks;
}

std::string ProcessVariable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

Ranks RanksFromEnvironment() { return RanksFrom(ProcessVariable); }

}  // namespace tarn::ops
