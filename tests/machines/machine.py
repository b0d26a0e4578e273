"""What the tests of other people's machines share. They need abba in PATH."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]


class MachineTest(unittest.TestCase):
    """Runs in a scratch folder, whose `bin` comes first in PATH."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        foreign = ("ABBA_", "CUDA", "GIT_", "OMP_", "SBATCH_", "SLURM_", "XDG_")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        self.environment |= {"PATH": f"{scratch.name}/bin:{os.environ['PATH']}"}
        self.environment |= {"HOME": scratch.name, "GIT_CONFIG_NOSYSTEM": "1"}

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def pretend(self, program: str, script: str) -> None:
        self.write(f"bin/{program}", f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / program).chmod(0o755)

    def start(self, command: str, **options: Any) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            command, shell=True, cwd=self.folder, env=self.environment, text=True, **options
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def shell(self, command: str, status: int | None = 0, **options: Any) -> str:
        """Returns both of its streams."""
        process = self.start(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options)
        said = process.communicate(timeout=300)[0]
        if status is not None:
            self.assertEqual(process.returncode, status, said)
        return said
