# shellcheck shell=bash
# Source this in bash to let the bundle's programs find their libraries, and Python find `tarn`.

TARN_BUNDLE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
LD_LIBRARY_PATH=$TARN_BUNDLE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
LD_LIBRARY_PATH+=:${CUDA_HOME:-/usr/local/cuda}/lib64

# Many GPU machines have cuDNN and NCCL only as the wheels that PyTorch depends on.
LD_LIBRARY_PATH+=$(python3 2>/dev/null <<'PYTHON' || true
import sys
sys.path = [folder for folder in sys.path if folder]  # Not the current one.
import glob, nvidia
for root in nvidia.__path__:
    for folder in sorted(glob.glob(glob.escape(root) + "/*/lib")):
        print(":" + folder, end="")
PYTHON
)

PYTHONPATH=$TARN_BUNDLE/python/site${PYTHONPATH:+:$PYTHONPATH}

export LD_LIBRARY_PATH PYTHONPATH TARN_BUNDLE
