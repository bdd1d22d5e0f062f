"""One saved storage, and the stream order that makes it safe to move."""

import abc
import weakref

from tarn.torch._offload.device import Block, Device, Event, HostCopy


class Activation(abc.ABC):
    """It has a block, a host copy with the same bytes, or both.

    It lives as long as any saved tensor in it. Only an idle one is copied out, and nothing but
    `use` can make it busy again, so the two never differ.
    """

    def __init__(self, device: Device, block: Block) -> None:
        self.size = block.nbytes()
        self.positions: list[int] = []  # Of the nodes that saved it, ascending.
        self.block: Block | None = block
        self.host: HostCopy | None = None
        self._device = device
        self._stream = 0  # The block's, once it has been copied.
        self._last_copy: Event | None = None
        # Until the block's stream waits for that copy, this covers a graph that is dropped.
        self._guard: weakref.finalize[[Block, int], Activation] | None = None

    @abc.abstractmethod
    def is_idle(self) -> bool:
        """Whether it has a block that only its saved tensors refer to."""

    @abc.abstractmethod
    def _rebind(self, block: Block | None) -> None:
        """Points the saved tensors at another block, or at none."""

    def copy_out(self, host: HostCopy) -> bool:
        """Starts to copy an idle activation, and returns False if it cannot leave."""
        assert self.block is not None
        stream = self._device.stream_of(self.block)
        if stream is None:
            return False
        self._stream = stream
        # Autograd kept the block alive, so the program had no need to declare who else used it.
        self._device.follow_all()
        self._begin_guard(self.block)
        self._device.copy_out(self.block, host)
        self._last_copy = self._device.mark()
        self.host = host
        return True

    def release(self) -> None:
        """Frees the block of an idle activation that has a host copy."""
        if self._device.current_stream() == self._stream:
            self._device.wait(self._stream, self._last_copy)
        else:
            self._device.synchronize(self._last_copy)  # Its stream may have been destroyed.
        self._end_guard()
        self.block = None
        self._rebind(None)

    def fetch(self, block: Block) -> None:
        """Starts to copy it back, into a block that the current stream has just allocated."""
        self._stream = self._device.current_stream()
        self._device.follow(self._stream)
        self._begin_guard(block)
        self._device.copy_back(block, self.host)
        self._last_copy = self._device.mark()
        self._rebind(block)
        self.block = block

    def use(self) -> None:
        """Lets the current stream read and write the block."""
        assert self.block is not None
        self.host = None
        if self._last_copy is None:
            return
        stream = self._device.current_stream()
        self._device.wait(stream, self._last_copy)
        if stream == self._stream:
            self._end_guard()
        else:
            self._device.record_stream(self.block, stream)

    def _begin_guard(self, block: Block) -> None:
        if self._guard is not None:
            self._guard()
        device = self._device
        self._guard = weakref.finalize(self, device.record_stream, block, device.side_stream)
        self._guard.atexit = False  # type: ignore[misc]

    def _end_guard(self) -> None:
        if self._guard is not None:
            self._guard.detach()
            self._guard = None
