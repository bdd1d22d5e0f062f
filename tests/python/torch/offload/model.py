"""A discrete-event model of a device, its link to the host, and a training loop.

The host takes no time, so it is always ahead. Each stream has a clock in seconds, and a vector
clock by which every access is checked to be ordered after those that it conflicts with.
"""

import weakref
from collections import defaultdict
from dataclasses import dataclass, field

from tarn.torch._offload.activation import Activation
from tarn.torch._offload.device import Memory
from tarn.torch._offload.offloader import Offloader
from tarn.torch._offload.plan import Tuning

MIB, GIB = 1 << 20, 1 << 30
COMPUTE, SIDE, OTHER = 0, 1, 2


@dataclass
class Point:
    """A stream's progress, or an event."""

    seconds: float = 0
    seen: dict = field(default_factory=dict)

    def copy(self):
        return Point(self.seconds, dict(self.seen))

    def join(self, other):
        self.seconds = max(self.seconds, other.seconds)
        for stream, count in other.seen.items():
            self.seen[stream] = max(self.seen.get(stream, 0), count)

    def follows(self, stream, count):
        return self.seen.get(stream, 0) >= count


class Bytes:
    def __init__(self, size):
        self.size = size
        self.contents = None
        self.accesses = {}  # The latest count for each stream and kind of access.
        self.recorded = set()

    def nbytes(self):
        return self.size


class ModelDevice:
    side_stream = SIDE
    out_of_memory = MemoryError

    def __init__(self, capacity, host_budget=1 << 50, link=50e9, waste=0, tuning=None):
        """The pool refuses requests once all but `waste` of the capacity is live."""
        self.limit, self.host_budget, self.link, self.waste = capacity, host_budget, link, waste
        self.host_capacity = 1 << 50
        self.streams = defaultdict(Point)
        self.stream = COMPUTE
        self.capturing = False
        self.live = self.peak = self.overflowed = self.overflows = self.on_host = self.looks = 0
        self.violations = []
        self.now = None
        self.unseen = []
        self.countdown = 0
        self.offloader = Offloader(self, tuning or Tuning())
        self._is_looking = False

    def run(self, stream, seconds, reads=(), writes=()):
        point = self.streams[stream]
        point.seconds += seconds
        point.seen[stream] = point.seen.get(stream, 0) + 1
        for is_write, operands in ((False, reads), (True, writes)):
            for operand in operands:
                for (other, was_write), count in operand.accesses.items():
                    if (is_write or was_write) and not point.follows(other, count):
                        self.violations.append(f"stream {stream} races with stream {other}")
                operand.accesses[stream, is_write] = point.seen[stream]

    def allocate(self, size):
        if self.countdown > size:
            self.countdown -= size
        elif self.countdown:
            self._look(size, False)
        while self.live + size > self.limit - self.waste and self._look(size, True):
            pass
        block = Bytes(size)
        block.stream = self.stream
        block.has_overflowed = self.live + size > self.limit - self.waste
        self.overflows += block.has_overflowed
        self._count(block.has_overflowed, size)
        self.run(self.stream, 0, writes=[block])  # By the memory's last owner.
        weakref.finalize(block, self._free, vars(block))
        return block

    def _count(self, has_overflowed, size):
        self.overflowed += size if has_overflowed else 0
        self.live += 0 if has_overflowed else size
        self.peak = max(self.peak, self.live)

    def _free(self, block):
        self._count(block["has_overflowed"], -block["size"])
        home = self.streams[block["stream"]]
        for (stream, _), count in block["accesses"].items():
            if stream not in block["recorded"] and not home.follows(stream, count):
                self.violations.append(f"a block was freed while stream {stream} used it")

    def _look(self, size, is_shortage):
        if self._is_looking:
            return False
        self._is_looking = True
        self.looks += 1
        has_freed, self.countdown = self.offloader.look(size, is_shortage, self.now, self._find)
        self._is_looking = False
        return has_freed

    def _find(self):
        found, self.unseen = [each() for each in self.unseen], []
        return [each for each in found if each is not None]

    def memory(self):
        return Memory(self.live, self.limit, self.overflowed, self.host_budget - self.overflowed)

    def capacity(self):
        return 1 << 50

    def is_capturing(self):
        return self.capturing

    def current_stream(self):
        return self.stream

    def stream_of(self, block):
        return None if block.has_overflowed else block.stream

    def record_stream(self, block, stream):
        block.recorded.add(stream)

    def allocate_host(self, size):
        if self.on_host + size > self.host_capacity:
            return None
        self.on_host += size
        host = Bytes(size)
        weakref.finalize(host, lambda: setattr(self, "on_host", self.on_host - size))
        return host

    def follow(self, stream):
        self.streams[SIDE].join(self.streams[stream])

    def follow_all(self):
        assert not self.capturing
        for stream in list(self.streams):
            self.follow(stream)

    def copy_out(self, block, host):
        self.run(SIDE, block.size / self.link, [block], [host])
        host.contents = block.contents

    def copy_back(self, block, host):
        self.run(SIDE, block.size / self.link, [host], [block])
        block.contents = host.contents

    def mark(self):
        return self.streams[SIDE].copy()

    def wait(self, stream, event):
        self.streams[stream].join(event)

    def synchronize(self, event):
        for stream in (COMPUTE, SIDE, OTHER):
            self.wait(stream, event)


class Saved(Activation):
    def __init__(self, device, size, position, seconds=0):
        super().__init__(device, device.allocate(size))
        self.positions.append(position)
        self.is_held = False
        self.contents = self.block.contents = object()
        device.run(device.stream, seconds, writes=[self.block])
        device.unseen.append(weakref.ref(self))

    def is_idle(self):
        return self.block is not None and not self.is_held

    def _rebind(self, block):
        pass

    def read(self, seconds=0):
        device = self._device
        device.offloader.use(self)
        assert self.block.contents is self.contents
        device.run(device.stream, seconds, reads=[self.block])


@dataclass
class Job:
    """Like a transformer: layers that save tensors of a few sizes, and then large logits."""

    weights: int = 2 * GIB
    unit: int = 24 * MIB
    layers: int = 24
    logits: int = 32  # In units.
    forward_rate: float = 100e9  # Bytes saved in a second. Backward takes twice as long.

    def start(self, device):
        self.device = device
        self.position = 0
        self._weights = device.allocate(self.weights)
        return self

    def forward(self, scale=1):
        graph = []
        for units in [1, 3, 1, 1, 4, 4, 1] * self.layers + [self.logits] * bool(self.logits):
            size = int(units * self.unit * scale)
            self.position += 1
            temporary = self.device.allocate(size // 2)
            graph.append(Saved(self.device, size, self.position, size / self.forward_rate))
            del temporary
        return graph

    def backward(self, graph):
        while graph:
            saved = graph.pop()
            self.device.now = saved.positions[0]
            saved.read()
            saved.is_held = True
            gradient = self.device.allocate(saved.size)
            saved.read(2 * saved.size / self.forward_rate)
            saved.is_held = False
            del saved, gradient
        self.device.now = None

    def step(self, scale=1):
        """Returns its seconds."""
        start = self.device.streams[COMPUTE].seconds
        self.backward(self.forward(scale))
        return self.device.streams[COMPUTE].seconds - start
