"""A failed allocation's exceptions: CuPy's own kinds, with Tarn's explanation."""

from typing import NoReturn

import cupy

from tarn import _errors, _regions
from tarn._library import failure
from tarn._stats import NO_LIMIT, stats


class OutOfMemoryError(cupy.cuda.memory.OutOfMemoryError):  # type: ignore[misc]
    """Unlike CuPy's, it keeps a longer message when it is sent to another process."""

    def __init__(self, size: int, total: int, limit: int, explanation: str) -> None:
        super().__init__(size, total, limit)
        self.args = (f"{self}\n{explanation}",)
        self._parts = (size, total, limit, explanation)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._parts, vars(self)


class CUDARuntimeError(cupy.cuda.runtime.CUDARuntimeError, _errors.Error):  # type: ignore[misc]
    """Any other failure, which `tarn.Error` catches too."""

    def __init__(self, status: int, explanation: str) -> None:
        cupy.cuda.runtime.CUDARuntimeError.__init__(self, status)
        self.args = (f"{self}\n{explanation}",)
        self.code, self._explanation = status, explanation

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.code, self._explanation), vars(self)


def fail(code: int, size: int) -> NoReturn:
    """Raises for this thread's latest call to the library.

    No variable holds the exception: that would make a cycle, which keeps the callers' arrays alive.
    """
    cause = failure(code)
    if not isinstance(cause, _errors.OutOfMemoryError):
        raise CUDARuntimeError(code, str(cause))
    pool = stats(region=_regions.current())
    limit = 0 if pool.limit_bytes == NO_LIMIT else pool.limit_bytes
    raise OutOfMemoryError(size, pool.reserved_bytes, limit, str(cause))
