#!/usr/bin/python3
"""Installs sdk/ with pip, offline, and copies its single file. Needs abba in PATH."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = 77


class Package(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def output(self, *command: str) -> str:
        environment = os.environ | {"PYTHONPATH": str(self.folder)}
        return subprocess.check_output(command, cwd=self.folder, env=environment, text=True)

    def check_released_example(self) -> None:
        worker = f"'{sys.executable}' '{ROOT}/examples/python/worker.py'"
        self.assertRegex(self.output("abba", "doctor", "--worker", worker), r"\bok\b")

    def test_pip_gives_a_typed_package_with_the_released_name(self) -> None:
        offline = ["--quiet", "--no-index", "--no-build-isolation", "--target", str(self.folder)]
        self.output(sys.executable, "-m", "pip", "install", *offline, str(ROOT / "sdk"))
        for path in ("abba/py.typed", "abba_worker/py.typed", "abba/triton/worker.py"):
            self.assertTrue((self.folder / path).exists(), path)
        program = """
import abba, abba_worker, importlib.metadata, sys
print(abba.Worker is abba_worker.Worker, "torch" in sys.modules)
print(importlib.metadata.version("abba-sdk"))
"""
        version = re.findall(r"abba VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
        said = self.output(sys.executable, "-c", program)
        self.assertEqual(said.split(), ["True", "False", *version])
        self.check_released_example()

    def test_the_single_file_works_when_copied(self) -> None:
        shutil.copy(ROOT / "sdk/abba_worker.py", self.folder)
        self.check_released_example()


if __name__ == "__main__":
    if not all(map(importlib.util.find_spec, ("pip", "hatchling"))):
        print("skipped: this needs python3-pip and python3-hatchling")
        sys.exit(SKIPPED)
    unittest.main()
