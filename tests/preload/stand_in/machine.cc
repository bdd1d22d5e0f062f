// How much of each device the processes of one machine have taken.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "tests/preload/stand_in/stand_in.h"

namespace stand_in {
namespace {

struct Machine {
  struct Process {
    std::atomic<pid_t> id;
    std::array<std::atomic<size_t>, kMostDevices> used;
  };

  std::atomic<size_t> count;
  std::array<Process, 64> processes;
};

Machine& OpenMachine() {
  const char* const path = std::getenv("STAND_IN_MACHINE");
  if (path == nullptr) return *new Machine();
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || ftruncate(file, sizeof(Machine)) != 0) std::abort();
  void* const shared = mmap(nullptr, sizeof(Machine), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return *static_cast<Machine*>(shared);
}

Machine& TheMachine() {
  static Machine& machine = OpenMachine();
  return machine;
}

}  // namespace

std::atomic<size_t>& Used(CUdevice device) {
  static Machine::Process& own = TheMachine().processes.at(TheMachine().count++);
  own.id = getpid();
  return own.used.at(device);
}

size_t UsedByAll(CUdevice device) {
  size_t sum = 0;
  for (const Machine::Process& process : TheMachine().processes) {
    if (process.id != 0 && kill(process.id, 0) == 0) sum += process.used.at(device);
  }
  return sum;
}

}  // namespace stand_in
