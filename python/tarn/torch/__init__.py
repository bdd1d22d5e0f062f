"""Makes Tarn PyTorch's CUDA allocator. Importing this module does not import PyTorch."""

from tarn.torch._compile import build
from tarn.torch._install import install
from tarn.torch._offload.stats import OffloadStats, offload_stats

__all__ = ["OffloadStats", "build", "install", "offload_stats"]
