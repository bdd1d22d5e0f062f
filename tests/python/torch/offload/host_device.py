"""Makes the CPU a small device for real PyTorch, with the backend's own calls into Python.

Copies run as late as stream order allows. Until then their target holds NaNs, and freeing their
block is a violation. So a missing wait shows in the gradients or in `violations`.
"""

import ctypes
import subprocess
import sysconfig
import weakref
from collections import deque
from pathlib import Path

import torch

import tarn
from tarn.torch._offload.device import Memory

ALLOCATOR = r"""
#include "pressure.cc"
#include <c10/core/CPUAllocator.h>
#include <cstring>
#include <map>
#include <mutex>

using tarn::pytorch::Pressure;
struct State { int64_t capacity, live, peak, overflowed, overflows, violations; };
extern "C" { State state{INT64_MAX}; }
struct Block { int64_t size; bool overflowed; int copies; };
auto& blocks = *new std::map<void*, Block>;
std::mutex mutex;

void Free(void* address) {
  if (address == nullptr) return;
  const std::lock_guard lock(mutex);
  const Block block = blocks.extract(address).mapped();
  (block.overflowed ? state.overflowed : state.live) -= block.size;
  state.violations += block.copies != 0;
  if (block.copies == 0) std::free(address);
}

struct Allocator : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    const int64_t size = bytes;
    if (size == 0) return {nullptr, nullptr, Free, c10::kCPU};
    Pressure::BeforeAllocating(0, size);
    while (size > state.capacity - state.live && Pressure::Relieve(0, size)) {}
    void* const address = std::aligned_alloc(64, (size + 63) / 64 * 64);
    const std::lock_guard lock(mutex);
    const bool overflowed = size > state.capacity - state.live;
    blocks[address] = {size, overflowed, 0};
    (overflowed ? state.overflowed : state.live) += size;
    state.overflows += overflowed;
    state.peak = std::max(state.peak, state.live);
    return {address, address, Free, c10::kCPU};
  }
  c10::DeleterFnPtr raw_deleter() const override { return Free; }
  void copy_data(void* to, const void* from, size_t size) const override {
    std::memcpy(to, from, size);
  }
};

extern "C" void Install() { c10::SetCPUAllocator(new Allocator, 1); }
extern "C" void Stop() { Pressure::Stop(); }
extern "C" int IsOnDevice(void* address) {
  const std::lock_guard lock(mutex);
  return blocks.contains(address) && !blocks[address].overflowed;
}
extern "C" void CountCopies(void* address, int more) {
  const std::lock_guard lock(mutex);
  if (blocks.contains(address)) blocks[address].copies += more; else ++state.violations;
}
"""
COMPUTE, SIDE = 0, 1


class State(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in ("capacity", "live", "peak", "overflowed", "overflows", "violations")
    )


def install(folder):
    """Compiles the allocator, and makes it the CPU's for the rest of the process."""
    root, file = Path(torch.__file__).parent, folder / "allocator.so"
    headers = [f"{tarn.prefix()}/torch/backend", root / "include", sysconfig.get_path("include")]
    command = ["c++", "-std=c++20", "-shared", "-fPIC", *(f"-I{each}" for each in headers)]
    command += ["-xc++", "-", f"-o{file}", f"-L{root / 'lib'}", "-lc10"]
    subprocess.run(command, input=ALLOCATOR, text=True, check=True)
    allocator = ctypes.CDLL(str(file))
    allocator.IsOnDevice.argtypes = [ctypes.c_void_p]
    allocator.CountCopies.argtypes = [ctypes.c_void_p, ctypes.c_int]
    allocator.Install()
    return allocator


class HostCopy:
    def __init__(self, size):
        self.bytes = ctypes.create_string_buffer(size)


class HostDevice:
    side_stream = SIDE
    out_of_memory = MemoryError

    def __init__(self, allocator):
        self.state = State.in_dll(allocator, "state")
        self.host_copies = weakref.WeakSet()
        self._allocator = allocator
        self._queue = deque()
        self._queued = self._done = 0
        self._followed = None

    def memory(self):
        return Memory(self.state.live, self.state.capacity, self.state.overflowed, 1 << 40)

    def capacity(self):
        return self.state.capacity

    def is_capturing(self):
        return False

    def current_stream(self):
        return COMPUTE

    def stream_of(self, block):
        return COMPUTE if self._allocator.IsOnDevice(block.data_ptr()) else None

    def allocate(self, size):
        self._followed = None
        return torch.empty(size, dtype=torch.uint8).untyped_storage()

    def record_stream(self, block, stream):
        assert stream == SIDE
        self.synchronize(self._queued)

    def allocate_host(self, size):
        self._followed = None
        self.host_copies.add(host := HostCopy(size))
        return host

    def follow(self, stream):
        self._followed = stream

    def follow_all(self):
        self._followed = "all"

    def copy_out(self, block, host):
        assert self._followed == "all"
        self._enqueue(block, host.bytes, block.data_ptr())

    def copy_back(self, block, host):
        assert self._followed in (COMPUTE, "all")
        ctypes.memset(block.data_ptr(), 0xFF, block.nbytes())
        self._enqueue(block, block.data_ptr(), host.bytes)

    def mark(self):
        return self._queued

    def wait(self, stream, event):
        self.synchronize(event)

    def synchronize(self, event):
        while self._done < event:
            address, *copy = self._queue.popleft()
            self._done += 1
            ctypes.memmove(*copy)
            self._allocator.CountCopies(address, -1)

    def _enqueue(self, block, target, source):
        self._allocator.CountCopies(block.data_ptr(), 1)
        self._queue.append((block.data_ptr(), target, source, block.nbytes()))
        self._queued += 1
