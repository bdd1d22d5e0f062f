"""As much of RMM and cuda.core as their adapters use. Importing installs it."""

import sys
from types import SimpleNamespace
from unittest import mock

resources = {}


class Stream:
    def __init__(self, other):
        self.__cuda_stream__ = other.__cuda_stream__


class DeviceBuffer:
    def __init__(self, size, stream):
        allocate, free = resources[0]
        self.ptr = ptr = allocate(size, stream)
        self.close = lambda: free(ptr, size, stream)

    def __del__(self):
        if hasattr(self, "close"):
            self.close()


class Buffer:
    @classmethod
    def from_handle(cls, address, size, resource, *, stream):
        buffer = cls()
        buffer.handle = address
        buffer.close = lambda: resource.deallocate(address, size, stream=stream)
        return buffer

    def __del__(self):
        self.close()


class Device:
    device_id = 0
    create_stream = Stream

    def __init__(self, _device=None):
        pass

    def set_current(self):
        pass

    def allocate(self, size, *, stream):
        return self.memory_resource.allocate(size, stream=stream)


rmm = mock.Mock(DeviceBuffer=DeviceBuffer)
rmm.pylibrmm.stream.Stream = Stream
rmm.mr.CallbackMemoryResource = lambda *callbacks: callbacks
rmm.mr.set_per_device_resource = resources.__setitem__
core = SimpleNamespace(
    __version__="1.2.0", Buffer=Buffer, Device=Device, MemoryResource=object, Stream=Stream
)
sys.modules.update(
    {
        "rmm": rmm,
        "rmm._cuda.gpu": SimpleNamespace(getDeviceCount=lambda: 1),
        "cuda": SimpleNamespace(core=core),
        "cuda.core": core,
        "cuda.core.graph": SimpleNamespace(GraphBuilder=Stream),
    }
)
