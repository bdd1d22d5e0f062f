"""Takes over saved tensors, with a pair of hooks on each, so that their storages can move."""

import bisect
import contextlib
import weakref
from collections.abc import Iterator
from types import FrameType

import torch

from tarn.torch._offload import graphs
from tarn.torch._offload.activation import Activation
from tarn.torch._offload.device import Block
from tarn.torch._offload.offloader import Answer, Offloader

_Key, _Keys = torch._C.DispatchKey, torch._C.DispatchKeySet
_INCLUDED = _Keys(_Key.BackendSelect).add(_Key.ADInplaceOrView)
_EXCLUDED = _Keys(_Key.Python).add(_Key.PythonTLSSnapshot).add(_Key.AutocastCUDA)


@contextlib.contextmanager
def _plain_pytorch() -> Iterator[None]:
    """Sets aside the program's modes and transforms, and the state of the operator that called."""
    with (
        torch._C._InferenceMode(False),
        torch._C._ForceDispatchKeyGuard(_INCLUDED, _EXCLUDED),
        torch._C.DisableTorchFunction(),
    ):
        yield


class _Storage(Activation):
    def __init__(self, owner: "SavedTensors", block: torch.UntypedStorage) -> None:
        super().__init__(owner.offloader.device, block)
        self.owner = owner
        self.tensors: weakref.WeakSet[_SavedTensor] = weakref.WeakSet()
        self._key = block._cdata
        owner.storages[self._key] = self

    def is_idle(self) -> bool:
        # The one other reference is that of the storage's Python object.
        return (
            self.block is not None
            and torch._C._storage_Use_Count(self._key) == len(self.tensors) + 1
            and self.block.nbytes() == self.size
        )

    def _rebind(self, block: Block | None) -> None:
        if block is None:
            self.owner.storages.pop(self._key, None)
        else:
            self._key = block._cdata  # type: ignore[attr-defined]
            self.owner.storages[self._key] = self
        for tensor in self.tensors:
            tensor.rebind(block)


class _SavedTensor:
    """What a slot holds in place of its tensor. It does not refer to the graph."""

    def __init__(self, storage: _Storage, tensor: torch.Tensor, saver: str) -> None:
        self._storage = storage
        self._alias = tensor.detach()  # It shares the tensor's version counter.
        self._version = tensor._version
        self._layout = tensor.storage_offset(), tensor.shape, tensor.stride()
        self._saver = saver
        storage.tensors.add(self)

    def rebind(self, block: Block | None) -> None:
        data = self._alias.new_empty(0)
        # Setting `data` leaves the version counter as it is.
        self._alias.data = data if block is None else data.set_(block, *self._layout)

    def pack(self, _: torch.Tensor) -> "_SavedTensor":
        return self

    @torch._disable_dynamo  # type: ignore[untyped-decorator]
    def unpack(self) -> torch.Tensor:
        offloader = self._storage.owner.offloader
        with offloader.lock, _plain_pytorch():
            # PyTorch leaves this check to whoever has hooks on the tensor.
            if self._alias._version != self._version:
                raise RuntimeError(
                    "one of the variables needed for gradient computation has been modified by an "
                    f"inplace operation: [{self._alias.type()} {list(self._layout[1])}], which "
                    f"{self._saver} saved, is at version {self._alias._version}; expected version "
                    f"{self._version} instead."
                )
            offloader.use(self._storage)
            return self._alias.detach()


def _is_plain(tensor: torch.Tensor) -> bool:
    """Whether it is no parameter, nor a view of one, and its storage and layout say all of it."""
    base = tensor if tensor._base is None else tensor._base
    return (
        type(tensor) is type(base) is torch.Tensor
        and not (base.is_leaf and base.requires_grad)
        and tensor.layout is torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_conj() or tensor.is_neg())
        and not vars(tensor)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and torch._C._has_storage(tensor)
    )


class SavedTensors:
    """The saved tensors of one device."""

    def __init__(self, offloader: Offloader) -> None:
        self.offloader = offloader
        self._mark = f"seen by tarn at {id(self):x}"  # A graph may span devices.
        # Those that have a block, by the address of PyTorch's object for it.
        self.storages: weakref.WeakValueDictionary[int, _Storage] = weakref.WeakValueDictionary()

    def look(self, request: int, is_shortage: bool, frame: FrameType | None) -> Answer:
        """As `Offloader.look`, from inside an allocation that `frame` has led to."""
        with _plain_pytorch():
            node = graphs.running_node(frame)

            def find() -> list[Activation]:
                if not torch._C._autograd._saved_tensors_hooks_is_enabled():
                    return []
                if node is not None:
                    return self._take_over(graphs.nodes_after(node))
                return self._take_over(graphs.nodes_in_use(frame, in_all_frames=is_shortage))

            now = None if node is None else node._sequence_nr()
            return self.offloader.look(request, is_shortage, now, find)

    def _take_over(self, roots: list[graphs.Node]) -> list[Activation]:
        """Returns the storages that are new."""
        new: list[Activation] = []
        for node, slot, tensor in graphs.unseen_tensors(roots, self._mark):
            if not _is_plain(tensor) or not self._can_move(block := tensor.untyped_storage()):
                continue
            storage = self.storages.get(block._cdata)
            if storage is None or storage.block is not block:  # An interrupt may leave a stale one.
                new.append(storage := _Storage(self, block))
            storage.host = None  # The program has had it in hand.
            bisect.insort(storage.positions, node._sequence_nr())
            saved = _SavedTensor(storage, tensor, node.name())
            slot.register_hooks(saved.pack, _SavedTensor.unpack)
        return new

    def _can_move(self, block: torch.UntypedStorage) -> bool:
        # A storage that cannot be resized has borrowed its memory from another owner.
        return (
            block.nbytes() >= self.offloader.tuning.smallest
            and block.resizable()
            and self.offloader.device.stream_of(block) is not None
        )
