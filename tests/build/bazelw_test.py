"""Runs bazelw on made-up machines, with a conda client that only records what it is asked for."""

import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ALWAYS = ["bazel", "python", "libraries"]
UTILITIES = "bash basename cat chmod dirname env flock mkdir realpath rm sed sha256sum sort touch"

# Its Bazel prints its arguments, then its environment. Its Python is a pip that only records.
CLIENT = """
echo "$(basename "${10}" .lock)" >>"$HOME/installed"
mkdir -p "$5/bin"
printf '#!/usr/bin/env bash\\nprintf "%%s\\\\n" "$@"; env' >"$5/bin/bazel-real"
cat >"$5/bin/python3" <<'PIP'
#!/usr/bin/env bash
basename "${12}" .lock >>"$HOME/installed"
[[ ! -e $HOME/offline ]] && mkdir -p "${10}"
PIP
chmod +x "$5/bin/bazel-real" "$5/bin/python3"
"""


class BazelwTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name).resolve()
        self.command("bin/uname", "echo Linux x86_64")
        self.command("bin/getconf", "echo glibc 2.35")
        self.command("bin/g++", "echo 13")
        self.command("bin/micromamba", CLIENT)
        for name in UTILITIES.split():
            (self.home / "bin" / name).symlink_to(shutil.which(name))
        self.toolkit("13.0")

    def command(self, path: str, script: str) -> None:
        file = self.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/usr/bin/env bash\n{script}\n")
        file.chmod(0o755)

    def toolkit(self, version: str) -> None:
        self.command("cuda/bin/nvcc", f"echo 'Cuda compilation tools, release {version}, V1'")
        for header in ["cublas_v2.h", "cupti.h", "cudnn_graph.h", "nccl.h"]:
            self.command(f"cuda/include/{header}", "")
        for library in ["cublas", "cudnn", "nccl"]:
            self.command(f"cuda/lib64/lib{library}.so", "")

    def bazelw(self, *args: str, **variables: str) -> subprocess.CompletedProcess[str]:
        env = {"HOME": self.home, "PATH": self.home / "bin", "CUDA_HOME": self.home / "cuda"}
        return subprocess.run(
            ["./bazelw", *args], env=env | variables, capture_output=True, text=True, check=False
        )

    def installed(self) -> list[str]:
        log = self.home / "installed"
        return log.read_text().split() if log.exists() else []

    def assert_refuses(self, message: str) -> None:
        result = self.bazelw("build")
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr)
        self.assertEqual(self.installed(), [])

    def test_uses_what_the_system_has_and_installs_the_rest_once(self) -> None:
        self.bazelw("build")
        self.assertIn(f"CUDNN_HOME={self.home}/cuda\n", self.bazelw("build").stdout)
        self.assertEqual(self.installed(), [*ALWAYS, "cudnn-frontend"])

    def test_arguments_keep_their_spaces(self) -> None:
        self.assertIn("run\n--\na b\n", self.bazelw("run", "--", "a b").stdout)

    def test_old_toolkit_is_replaced_with_its_libraries(self) -> None:
        self.toolkit("12.4")
        self.assertIn(f"CUDA_HOME={self.home}/.cache/tarn/cuda-", self.bazelw("build").stdout)
        self.assertEqual(self.installed(), [*ALWAYS, "cuda", "cudnn", "nccl", "cudnn-frontend"])

    def test_optional_libraries_can_be_turned_off(self) -> None:
        self.toolkit("12.4")
        self.bazelw("build", CUDNN_HOME="none", NCCL_HOME="none")
        self.assertEqual(self.installed(), [*ALWAYS, "cuda"])

    def test_front_end_can_be_the_users_own(self) -> None:
        result = self.bazelw("build", CUDNN_FRONTEND_HOME="/mine")
        self.assertIn("CUDNN_FRONTEND_HOME=/mine\n", result.stdout)
        self.assertEqual(self.installed(), ALWAYS)

    def test_front_end_is_tried_again_after_pip_fails(self) -> None:
        (self.home / "offline").touch()
        self.assertIn("pip could not install cudnn-frontend", self.bazelw("build").stderr)
        (self.home / "offline").unlink()
        expected = f"CUDNN_FRONTEND_HOME={self.home}/.cache/tarn/cudnn-frontend-"
        self.assertIn(expected, self.bazelw("build").stdout)

    def test_old_compiler_is_replaced(self) -> None:
        self.command("bin/g++", "echo 11.4.0")
        self.assertIn(f"CC={self.home}/.cache/tarn/gcc-", self.bazelw("build").stdout)

    def test_the_locked_compiler_can_be_asked_for(self) -> None:
        self.assertIn(f"CC={self.home}/.cache/tarn/gcc-", self.bazelw("build", CC="conda").stdout)

    def test_each_lock_has_what_its_list_asks_for(self) -> None:
        lists = list(Path("tools/build/conda").glob("*.txt"))
        self.assertGreater(len(lists), len(ALWAYS))
        for path in lists:
            locked = path.with_suffix(".lock").read_text()
            self.assertRegex(locked, r"\A([\w.-]+=[\w.!+]+=\w+\n)+\Z")
            for wanted in path.read_text().split():
                ending = "[.=]" if "=" in wanted else "="
                advice = f"{wanted}: run tools/build/lock {path.stem}"
                self.assertRegex(locked, f"(?m)^{re.escape(wanted)}{ending}", advice)

    def test_failed_installation_is_tried_again(self) -> None:
        self.command("bin/micromamba", 'mkdir -p "$5"; exit 1')
        self.assert_refuses("could not install bazel")
        self.command("bin/micromamba", CLIENT)
        self.assertEqual(self.bazelw("build").returncode, 0)

    def test_says_how_to_get_a_conda_client(self) -> None:
        (self.home / "bin/micromamba").unlink()
        self.assert_refuses("micromamba-installation")

    def test_refuses_other_platforms(self) -> None:
        self.command("bin/uname", "echo Darwin arm64")
        self.assert_refuses("this is Darwin arm64")

    def test_refuses_old_glibc(self) -> None:
        self.command("bin/getconf", "echo glibc 2.17")
        self.assert_refuses("glibc 2.28 or later")

    def test_refuses_old_driver_unless_allowed(self) -> None:
        self.command("bin/nvidia-smi", "echo 570.86.10; echo 570.86.10")
        self.assert_refuses("this machine has 570.86.10.")
        self.assertEqual(self.bazelw("build", TARN_ALLOW_OLD_DRIVER="1").returncode, 0)

    def test_accepts_current_driver(self) -> None:
        self.command("bin/nvidia-smi", "echo 580.65.06")
        self.assertEqual(self.bazelw("build").returncode, 0)
