"""What the backend calls, and the part of a real device that needs PyTorch."""

import sys
import threading

import torch

from tarn.torch._offload import stats
from tarn.torch._offload.cuda import CudaDevice
from tarn.torch._offload.device import Block
from tarn.torch._offload.offloader import Answer, Offloader
from tarn.torch._offload.plan import Tuning
from tarn.torch._offload.saved import SavedTensors


class _TorchDevice(CudaDevice):
    out_of_memory: type[Exception] = torch.OutOfMemoryError

    def __init__(self, index: int) -> None:
        super().__init__(index)
        self._device = torch.device("cuda", index)

    def current_stream(self) -> int:
        return int(torch._C._cuda_getCurrentRawStream(self._device.index))

    def allocate(self, size: int) -> Block:
        # With deterministic algorithms, `torch.empty` would fill it.
        block: Block = torch.UntypedStorage(size, device=self._device)
        return block

    def record_stream(self, block: Block, stream: int) -> None:
        if self.is_forked():
            return
        # An ExternalStream with a null handle would be a new stream.
        if stream:
            user = torch.cuda.ExternalStream(stream, self._device)
        else:
            user = torch.cuda.default_stream(self._device)
        torch.empty(0, dtype=torch.uint8, device=self._device).set_(block).record_stream(user)


_lock = threading.Lock()
devices: dict[int, SavedTensors] = {}


def on_pressure(device: int, request: int, is_shortage: int) -> Answer:
    """backend/pressure.h says when this is called."""
    with _lock:
        if device not in devices:
            offloader = Offloader(_TorchDevice(device), Tuning())
            devices[device] = SavedTensors(offloader)
            stats.readers[device] = offloader.stats
    return devices[device].look(request, bool(is_shortage), sys._getframe().f_back)
