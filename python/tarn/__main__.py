"""`python -m tarn`, which is the `tarn` command."""

import sys

from tarn._command import main

if __name__ == "__main__":
    sys.exit(main())
