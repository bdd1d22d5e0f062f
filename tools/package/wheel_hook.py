"""Hatchling's build hook: fills the wheel with what Bazel builds as //python:site."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build(root: Path, *command: str, **variables: str) -> None:
    # It would show pip's build environment to the Python that bazelw installs.
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = (str(root / "bazelw"), *command, "//python:site")
    subprocess.run(command, cwd=root, env=inherited | variables, check=True)


def copy_package(site: Path, package: Path) -> None:
    # Bazel makes every output executable.
    shutil.copytree(site / "tarn", package, copy_function=shutil.copyfile)
    for program in (package / "bin").iterdir():
        program.chmod(0o755)


def binaries(package: Path) -> list[Path]:
    return [*package.glob("bin/*"), *package.rglob("*.so*")]


def build_portable(root: Path, package: Path) -> None:
    """Builds for glibc 2.28, and leaves no server and no outputs in the tree."""
    scratch = package.parent
    startup = ["--batch", f"--output_base={scratch / 'bazel'}"]
    flags = ["--config=portable", f"--symlink_prefix={scratch}/bazel-"]
    build(root, *startup, "build", *flags, CC="conda", CUDNN_HOME="none", NCCL_HOME="none")
    copy_package(scratch / "bazel-bin/python/site", package)
    # Other machines must not search this one's folders for libraries.
    script = 'source tools/build/conda.sh; "$(conda_prefix gcc)/bin/patchelf" "$@"'
    flags = ["--shrink-rpath", "--allowed-rpath-prefixes", "$ORIGIN"]
    subprocess.run(["bash", "-c", script, "-", *flags, *binaries(package)], cwd=root, check=True)


def platform_tag(package: Path) -> str:
    """Asks auditwheel, which reads only wheels, for the oldest platform that the binaries suit."""
    probe = package.parent / "probe-0-py3-none-linux_x86_64.whl"
    names = {file: str(file.relative_to(package.parent)) for file in binaries(package)}
    with zipfile.ZipFile(probe, "w") as archive:
        for file, name in names.items():
            archive.write(file, name)
        archive.writestr("probe-0.dist-info/RECORD", "".join(f"{n},,\n" for n in names.values()))
    report = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", probe], text=True)
    return str(re.findall(r'platform\s+tag:\s+"(\w+)"', report)[0])


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="tarn-wheel-")
        root, package = Path(self.root), Path(self._scratch.name, "tarn")
        if site := os.environ.get("TARN_BUILT_SITE"):
            copy_package(Path(site), package)
        elif (root / "bazel-bin").exists():
            build(root, "build")
            copy_package(root / "bazel-bin/python/site", package)
        else:
            build_portable(root, package)
        build_data["force_include"][str(package)] = "tarn"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(package)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
