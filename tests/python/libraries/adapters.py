"""RMM, Numba and cuda.core on Tarn, behind one interface. Making one installs it."""

import ctypes
from ctypes import byref, c_size_t, c_void_p


def call(name, *arguments):
    code = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    assert code == 0, f"{name} gave error {code}"


class Stream:
    """One that does not wait for the legacy stream, with work that needs no kernel."""

    def __init__(self):
        self.handle = c_void_p()
        call("cuStreamCreate", byref(self.handle), 1)

    def __cuda_stream__(self):
        return 0, self.handle.value

    def fill(self, address, size, byte):
        call("cuMemsetD8Async", c_void_p(address), byte, c_size_t(size), self.handle)

    def stall(self):
        call("cuLaunchHostFunc", self.handle, ctypes.CDLL(None).usleep, c_void_p(300_000))

    def read(self, address, size):
        host = ctypes.create_string_buffer(size)
        call("cuMemcpyAsync", host, c_void_p(address), c_size_t(size), self.handle)
        self.finish()
        return host.raw

    def finish(self):
        call("cuStreamSynchronize", self.handle)


def start_driver():
    context = c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)


# Each `allocate` returns the library's object, and its address.


class Rmm:
    out_of_memory = MemoryError

    def __init__(self):
        import rmm

        import tarn.rmm

        tarn.rmm.install()
        self.rmm = rmm

    def allocate(self, size, stream):
        buffer = self.rmm.DeviceBuffer(size=size, stream=self.rmm.pylibrmm.stream.Stream(stream))
        return buffer, buffer.ptr


class Numba:
    def __init__(self):
        from numba import cuda

        import tarn.numba

        tarn.numba.install()
        self.cuda, self.out_of_memory = cuda, cuda.cudadrv.driver.CudaAPIError

    def allocate(self, size, _stream):
        array = self.cuda.device_array(size, "u1")
        return array, array.__cuda_array_interface__["data"][0]


class CudaCore:
    out_of_memory = MemoryError

    def __init__(self):
        from cuda.core import Device

        import tarn.cuda_core

        self.device = Device()
        self.device.set_current()
        self.device.memory_resource = tarn.cuda_core.MemoryResource(self.device)

    def allocate(self, size, stream):
        buffer = self.device.allocate(size, stream=self.device.create_stream(stream))
        return buffer, int(buffer.handle)


ADAPTERS = {"rmm": Rmm, "numba": Numba, "cuda.core": CudaCore}
