"""Options, and the default pools."""

from ctypes import byref, c_int, c_void_p

from tarn._library import c_count, c_text, check, library


def configure(options: str) -> None:
    """Sets options in the form of `TARN_OPTIONS`, which overrides them key by key.

    It fails after any other call to Tarn.
    """
    check(library().tarnConfigure(c_text(options)))


def default_pool(device: int | None) -> c_void_p:
    """Returns the pool's handle. The null handle stands for the current device's."""
    pool = c_void_p()
    if device is not None:
        if c_int(device).value != device:
            raise ValueError(f"there is no device {device}")
        check(library().tarnGetDefaultPool(byref(pool), device))
    return pool


def reset_peaks(device: int | None = None) -> None:
    """Lowers the peaks of the device's default pool, and its streams', to the present values."""
    check(library().tarnPoolResetPeaks(default_pool(device)))


def trim(bytes_to_keep: int = 0) -> None:
    """Returns free pages to the driver until each pool holds at most `bytes_to_keep`."""
    check(library().tarnTrimTo(c_count("bytes_to_keep", bytes_to_keep)))
