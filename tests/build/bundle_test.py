"""Writes a small bundle, moves it, and runs it away from Bazel."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path


class BundleTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.assertEqual(self.write().returncode, 0)
        self.bundle = (self.folder / "dist").rename(self.folder / "moved bundle")

    def write(self, *args: str) -> subprocess.CompletedProcess[str]:
        env = {"BUILD_WORKSPACE_DIRECTORY": self.folder, "BUILD_WORKING_DIRECTORY": self.folder}
        command = ["tests/build/small_bundle", *args]
        return subprocess.run(
            command, env=os.environ | env, capture_output=True, text=True, check=False
        )

    def assert_run(self, status: int, totals: str, *args: str, **variables: str) -> str:
        env = {"PATH": "/usr/bin:/bin", "CUDA_VISIBLE_DEVICES": ""} | variables
        command = [self.bundle / "run_gpu_tests", *args]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        self.assertEqual((result.returncode, result.stdout.splitlines()[-1]), (status, totals))
        return result.stdout

    def test_holds_no_links(self) -> None:
        self.assertEqual([path for path in self.bundle.rglob("*") if path.is_symlink()], [])

    def test_finds_every_library_and_prefers_its_own(self) -> None:
        script = "source ./env.sh; ldd tests/build/bundled_test"
        listing = subprocess.check_output(["bash", "-c", script], cwd=self.bundle, text=True)
        self.assertNotIn("not found", listing)
        for line in listing.splitlines():
            if "libgtest" in line or "libgmock" in line:
                self.assertIn("moved bundle/lib/", line)

    def test_counts_cases(self) -> None:
        self.assert_run(0, "2 passed, 0 failed, 0 skipped")
        self.assertIn(
            "told to", self.assert_run(0, "1 passed, 0 failed, 1 skipped", SCENARIO="skip")
        )

    def test_missing_gpu_fails(self) -> None:
        output = self.assert_run(1, "1 passed, 1 failed, 0 skipped", SCENARIO="gpu")
        self.assertIn("TARN_REQUIRE_GPU=1, but no GPU", output)

    def test_bad_exit_fails(self) -> None:
        self.assert_run(1, "0 passed, 1 failed, 0 skipped", SCENARIO="crash")
        self.assert_run(1, "2 passed, 1 failed, 0 skipped", SCENARIO="fail-at-exit")

    def test_hang_fails(self) -> None:
        totals = "0 passed, 1 failed, 0 skipped"
        self.assertIn("TIMEOUT", self.assert_run(1, totals, SCENARIO="hang", TARN_TEST_TIMEOUT="1"))

    def test_running_nothing_fails(self) -> None:
        self.assert_run(1, "0 passed, 0 failed, 0 skipped", "matches-nothing")

    def test_rewriting_keeps_other_files(self) -> None:
        (self.bundle / "results.json").touch()
        self.assertEqual(self.write("moved bundle").returncode, 0)
        self.assertTrue((self.bundle / "results.json").exists())

    def test_refuses_a_folder_in_other_use(self) -> None:
        self.assertIn("is not an earlier bundle", self.write(".").stderr)
