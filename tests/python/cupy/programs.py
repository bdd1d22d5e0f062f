"""CuPy programs that check themselves. `PROGRAM=NAME python programs.py` runs one."""

import os

import captures_programs  # noqa: F401
import memory_programs  # noqa: F401
import regions_programs  # noqa: F401
import streams_programs  # noqa: F401
from support import PROGRAMS, filled

if __name__ == "__main__":
    PROGRAMS[os.environ["PROGRAM"]][0]()
    left_at_exit = filled(1)
