#include "ops/comm/ranks/nccl_variables.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <utility>

#include "allocator/base/digest.h"
#include "ops/comm/ranks/interfaces.h"

namespace tarn::ops {
namespace {

// As NCCL will see it: from the environment, or else from NCCL's configuration files.
std::string NcclSetting(const char* name, const Variables& variables) {
  if (std::string value = variables(name); !value.empty()) return value;
  const std::string chosen = variables("NCCL_CONF_FILE");
  const std::string start = fmt::format("{}=", name);
  for (const std::string& path : {chosen.empty() ? variables("HOME") + "/.nccl.conf" : chosen,
                                  std::string("/etc/nccl.conf")}) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with(start)) return line.substr(start.size());
    }
  }
  return "";
}

}  // namespace

// Three lines: the machine as NCCL tells machines apart, its network, and the bus.
std::string Whereabouts(std::string_view bus) {
  utsname machine{};
  uname(&machine);
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  // Containers with networks of their own can have one name, but not the same addresses.
  std::string addresses;
  for (const Interface& one : NetworkInterfaces()) addresses += one.address + ' ';
  return fmt::format("{}/{}\n{}\n{}", machine.nodename, boot, Digest(addresses), bus);
}

Placement PlacementOf(const std::vector<std::string>& whereabouts, std::string_view interface) {
  std::set<std::pair<std::string, std::string>> networks;
  std::set<std::pair<std::string, std::string>> gpus;
  for (const std::string& text : whereabouts) {
    std::istringstream lines(text);
    std::string machine;
    std::string network;
    std::string bus;
    std::getline(lines, machine) >> network >> bus;
    networks.emplace(machine, network);
    gpus.emplace(machine, bus);
  }
  std::random_device random;
  Placement placement{.magic = std::uniform_int_distribution<uint64_t>()(random),
                      .shares_gpus = gpus.size() < whereabouts.size(),
                      .one_network = networks.size() == 1};
  interface.copy(placement.interface.data(), placement.interface.size() - 1);
  return placement;
}

std::string AllowedInterfaces(const Variables& variables) {
  return NcclSetting("NCCL_SOCKET_IFNAME", variables);
}

std::map<std::string, std::string> NcclVariables(const Placement& placement, int rank,
                                                 std::string_view interface,
                                                 const Variables& variables) {
  std::map<std::string, std::string> chosen = {
      // NCCL's status service answers any user of the machine.
      {"NCCL_RAS_ENABLE", "0"},
      // Its data sockets would otherwise take any caller who gives a number from its source.
      {"NCCL_SOCKET_MAGIC", fmt::format("{:#x}", placement.magic)}};
  // Only ranks on rank 0's machine reach it through no interface.
  if (interface.empty()) interface = placement.interface.data();
  // NCCL takes an interface's first address, and that of "lo" reaches no other machine.
  if (!placement.one_network && !interface.empty() && interface != "lo") {
    chosen["NCCL_SOCKET_IFNAME"] = fmt::format("={}", interface);
  }
  std::erase_if(chosen, [&](const auto& entry) {
    return !NcclSetting(entry.first.c_str(), variables).empty();
  });

  // These are facts of this job, so they yield only to the environment, and not to a site's files.
  if (placement.one_network) chosen["NCCL_SOCKET_IFNAME"] = "=lo";
  // NCCL refuses two ranks on one GPU, unless it takes them for different machines.
  if (placement.shares_gpus) chosen["NCCL_HOSTID"] = fmt::format("tarn-rank-{}", rank);
  if (placement.shares_gpus && placement.one_network) chosen["NCCL_IB_DISABLE"] = "1";
  std::erase_if(chosen, [&](const auto& entry) { return !variables(entry.first.c_str()).empty(); });
  return chosen;
}

}  // namespace tarn::ops
