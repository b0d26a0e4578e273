"""What the tests of users' kernels share. Each takes: BUILD_OR_BUNDLE cpu|cuda [TEST...]"""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

SKIPPED = 77
HERE = Path(__file__).resolve().parent
BUILD = Path(sys.argv[1]).resolve()
ON_GPU = sys.argv[2] == "cuda"
SUFFIX = ".cu" if ON_GPU else ".cpp"
# A test asks which variants run and are right, and never which is fastest.
QUICK_TUNE = ["--context", "40", "--bits", "tolerate", "--threshold", "50%"]


class KernelTest(unittest.TestCase):
    """Runs abba in a folder of its own, with an empty cache."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory(prefix="abba-test-")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.programs = BUILD / "bin"
        self.variables = {**os.environ, "XDG_CACHE_HOME": str(self.folder / "cache")}

    def run_program(self, *words: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            words, cwd=self.folder, env=self.variables, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, status, f"{words}\n{result.stdout}\n{result.stderr}")
        return result

    def abba(self, *words: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.run_program(self.programs / "abba", *words, status=status)

    def report(self, *words: str, status: int = 0) -> Any:
        return json.loads(self.abba(*words, "--json", status=status).stdout)

    def new(self, site: str, model: str = "bonsai-mini", suffix: str = SUFFIX) -> str:
        name = f"my_{site}{suffix}"
        self.abba("kernel", "new", "--model", model, "--site", site, "--output", name)
        return name

    def write(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(text)
        return name

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.folder / name).read_text()
        self.assertIn(old, text)
        self.write(name, text.replace(old, new))


def main() -> None:
    if ON_GPU:
        command = [str(BUILD / "bin/abba"), "decode", "--device=cuda:0", "--model=bonsai-mini"]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode != 0:
            sys.exit(1 if os.environ.get("ABBA_REQUIRE_GPU") == "1" else SKIPPED)
    unittest.main(argv=[sys.argv[0], "-v", *sys.argv[3:]])
