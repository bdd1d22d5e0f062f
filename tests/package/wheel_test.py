"""Makes the wheel from the built package, installs it in a new environment, and uses it there."""

import os
import re
import signal
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import tarn

SNAPSHOT = Path("tests/python/convert/snapshot.pickle").absolute()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", "--directory", folder]
    variables = os.environ | {"TARN_BUILT_SITE": tarn.prefix().parent}
    subprocess.run(build, env=variables, check=True)
    [wheel] = folder.glob(f"tarn_cuda-{tarn.__version__}-py3-none-*.whl")
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python"]
    subprocess.run([*pip, "install", "--no-index", wheel], env={}, check=True)
    return folder


@pytest.fixture
def shell(home):
    def run(script):
        variables = {"PATH": f"{home}/env/bin:/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""}
        return subprocess.check_output(script, shell=True, cwd=home, env=variables, text=True)

    return run


@pytest.fixture
def package(home):
    return next(home.glob("env/lib/python3*/site-packages/tarn"))


def test_auditwheel_accepts_its_manylinux_tag(home):
    [wheel] = home.glob("*.whl")
    tag = wheel.stem.rpartition("-")[2]
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", wheel], text=True)
    assert re.fullmatch(r"manylinux_2_\d+_x86_64", tag)
    assert f'consistent with the following platform tag: "{tag}"' in " ".join(report.split())


def test_it_holds_types_headers_sources_and_licences(package, shell):
    assert shell("python -c 'import tarn; tarn.step(); print(tarn.prefix())'") == f"{package}\n"
    patterns = ["py.typed", "include/tarn/tarn.h", "torch/**/*.cc", "share/tarn/licenses/fmt.txt"]
    patterns.append("lib/libtarn_cupy.so")
    assert [pattern for pattern in patterns if not any(package.glob(pattern))] == []
    assert not os.access(package / "__init__.py", os.X_OK)


def test_it_needs_only_the_c_and_cpp_runtimes(package, shell):
    own = {file.name for file in package.rglob("*.so*")}
    needed = shell(f"readelf -d {package}/bin/tarn {package}/lib/*.so")
    foreign = set(re.findall(r"Shared library: \[(.*)\]", needed)) - own
    runtimes = r"(ld-linux-x86-64|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so"
    assert [name for name in foreign if not re.match(runtimes, name)] == []
    assert "$ORIGIN/../lib/tarn" in needed


def test_a_snapshot_is_converted_replayed_and_reported(shell):
    shell(f"python -m tarn convert {SNAPSHOT} -o trace.csv")
    assert "210.35 MiB" in shell("TARN_OPTIONS=profile=run.tarn tarn replay trace.csv")
    assert "210.35 MiB" in shell("tarn report run.tarn")


def test_the_script_runs_python_programs_from_the_current_folder(home, shell):
    (home / "tool.py").write_text("import sys; print(sys.prefix, sys.argv[1:])")
    for form in ("tool.py", "-m tool", "-c 'import tool'"):
        assert shell(f"tarn {form} --help") == f"{home}/env ['--help']\n"
    assert shell("tarn --help") == shell("python -m tarn --help")


def test_run_passes_on_the_status_and_nothing_of_pythons(shell):
    assert shell("tarn run -- sh -c 'echo ${LC_CTYPE:-unset}; exit 7'; echo $?") == "unset\n7\n"
    ignored = shell("tarn run -- grep SigIgn /proc/self/status").split()[1]
    assert not int(ignored, 16) >> (signal.SIGPIPE - 1) & 1
