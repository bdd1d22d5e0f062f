"""`tarn run` on a GPU. Each program prints the same with Tarn as without."""

import fcntl
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.preload.running import HERE, TARN, run, tarn_run
from tests.preload.scenarios import Scenarios

pytestmark = pytest.mark.gpu

PROGRAMS = HERE / "programs"
TEMPORARIES = [Path("bench/preload/temporaries").absolute(), "200"]
# By default JAX takes most of the device, which other cases are using.
MODEST = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@pytest.fixture(autouse=True)
def _share_the_device(request):
    """Cases may run side by side, except those that fill the device."""
    with Path(os.environ["TEST_TMPDIR"], "device.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if "shortage" in request.node.name else fcntl.LOCK_SH)
        yield


def unchanged(*command, flags=(), **variables):
    """Returns the run under Tarn."""
    with ThreadPoolExecutor() as threads:
        alone = threads.submit(run, *command, **variables)
        under = tarn_run(*command, flags=flags, **variables)
    assert alone.result().output
    assert under.output == alone.result().output
    assert sum(under.served) > 0, under.errors
    return under


@pytest.mark.parametrize(
    "module",
    [pytest.param(name, marks=pytest.mark.gpu(name)) for name in ("torch", "jax", "numba", "cupy")],
)
def test_python_programs(module):
    unchanged(sys.executable, PROGRAMS / f"on_{module}.py", **MODEST)


@pytest.mark.gpu("jax")
def test_jax_with_no_cache_of_its_own():
    own = {"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"}
    assert sum(unchanged(sys.executable, PROGRAMS / "on_jax.py", **own).served) > 20


@pytest.mark.gpu("onnx", "onnxruntime")
def test_onnx_runtime():
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("This ONNX Runtime has no CUDA provider; that is in onnxruntime-gpu.")
    unchanged(sys.executable, PROGRAMS / "on_onnxruntime.py")


@pytest.mark.gpu("torch")
def test_pytorch_on_the_default_pool():
    backend = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    assert unchanged(sys.executable, PROGRAMS / "on_torch.py", **backend).served[1] > 100


# The count is of the program's own allocations, which the library adds to.
@pytest.mark.parametrize(
    ("name", "own"), [("cublas", 9), ("cudnn", 3), ("nccl", 6), ("thrust", 20)]
)
def test_libraries(name, own):
    if not (PROGRAMS / name).exists():
        pytest.skip(f"Built without {name}.")
    under = unchanged(PROGRAMS / name)
    assert sum(under.served) > own
    assert tarn_run(PROGRAMS / name, flags=["--defer-free"]).output == under.output


def test_the_shared_runtime_with_per_thread_streams(tmp_path):
    profile = tmp_path / "run.tarn"
    under = unchanged(PROGRAMS / "runtime", flags=["--profile", profile, "--kernels"])
    assert (under.served, under.passed) == ((8, 1, 1), 1)
    # The program resets the device twice.
    assert "copy on device" in run(TARN, "report", profile).output


@pytest.mark.parametrize("importer", ["share", "share-outside"])
def test_sharing_with_another_process(importer):
    under = unchanged(PROGRAMS / "runtime", importer)
    assert under.facts["in the other process"] == under.facts["in the owner"]
    assert under.facts["after the owner's free"] == under.facts["in the owner"]


@pytest.mark.parametrize("profile", [False, True])
def test_main_returns_while_threads_use_the_runtime(profile, tmp_path):
    flags = ["--profile", tmp_path / "run.tarn"] if profile else []
    for _ in range(8):
        assert tarn_run(PROGRAMS / "runtime", "threads", flags=flags).served[0] > 0


@pytest.mark.gpu("cupy", "mpi4py")
@pytest.mark.parametrize(
    "transport",
    [
        {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,smcuda"},
        {"OMPI_MCA_pml": "ucx", "OMPI_MCA_pml_ucx_devices": "any", "UCX_TLS": "sm,cuda"},
    ],
    ids=["smcuda", "ucx"],
)
def test_mpi_sends(transport):
    info = run("ompi_info", "--parsable", "--all").output if shutil.which("ompi_info") else ""
    if "mpi_built_with_cuda_support:value:true" not in info:
        pytest.skip("There is no Open MPI with CUDA support on the path.")
    launch = ["mpiexec", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    under = unchanged(*launch, sys.executable, PROGRAMS / "on_mpi.py", **transport)
    assert [line[-3:] for line in under.output.splitlines()] == [": 0"] * 10


def test_the_static_runtime_and_its_kernels(tmp_path):
    profile = tmp_path / "run.tarn"
    under = unchanged(*TEMPORARIES, flags=["--defer-free", "--profile", profile, "--kernels"])
    assert under.served == (202, 0, 0)
    table = run(TARN, "report", profile, "--by", "name", "--format", "tsv").output
    (row,) = [line.split("\t") for line in table.splitlines() if "Step" in line]
    assert "201" in row


class TestOnTheDriver(Scenarios):
    # The other cases use cuGetProcAddress's second version.
    @pytest.mark.parametrize(
        ("route", "stream"),
        [("linked", "per-thread"), ("dlsym", "legacy"), ("proc1", "per-thread")],
    )
    def test_every_form_is_served(self, route, stream):
        self.check_forms(route, stream)
