"""What offloading needs of a device. Streams are their handles."""

from typing import Any, NamedTuple, Protocol

# The device's own types. Dropping a host copy frees it behind the side stream's work.
HostCopy = Any
Event = Any


class Block(Protocol):
    """Device memory. Once it is dropped, its stream may reuse it at once."""

    def data_ptr(self) -> int: ...
    def nbytes(self) -> int: ...


class Memory(NamedTuple):
    live: int
    limit: int
    overflowed: int  # In live blocks that the allocator itself has put on the host.
    host_budget: int  # What those leave of the option `overflow`.


class Device(Protocol):
    side_stream: int  # Every copy is queued on it.
    out_of_memory: type[Exception]  # What `allocate` may raise.

    def memory(self) -> Memory: ...

    def capacity(self) -> int:
        """The most that the pool could hold with no limit. It is slower than `memory`."""

    def is_capturing(self) -> bool:
        """Whether any stream is, in which case `follow_all` would break the capture."""

    def current_stream(self) -> int: ...

    def stream_of(self, block: Block) -> int | None:
        """The stream that allocated the block, or None if freeing it would not help the pool."""

    def allocate(self, size: int) -> Block:
        """On the current stream, whose queued work may still use the memory."""

    def record_stream(self, block: Block, stream: int) -> None:
        """Keeps the block's memory from reuse until `stream` has passed the block's free."""

    def allocate_host(self, size: int) -> HostCopy | None:
        """None if the host cannot give it."""

    def follow(self, stream: int) -> None:
        """Has the side stream wait for the work that is queued on `stream`."""

    def follow_all(self) -> None:
        """The same for every stream."""

    def copy_out(self, block: Block, host: HostCopy) -> None: ...
    def copy_back(self, block: Block, host: HostCopy) -> None: ...

    def mark(self) -> Event:
        """Returns an event that completes after the copies queued so far."""

    def wait(self, stream: int, event: Event) -> None: ...
    def synchronize(self, event: Event) -> None: ...
