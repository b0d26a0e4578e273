#!/usr/bin/python3
"""Two threads that are held to one core share it, whatever else the machine does."""

import os
import unittest

from machine import MachineTest

WARNING = "the cores are shared"


class Cores(MachineTest):
    def on_one_core(self, threads: int, command: str, waiting: str = "GOMP_SPINCOUNT=0") -> str:
        limits = f"OMP_NUM_THREADS={threads} taskset -c {min(os.sched_getaffinity(0))}"
        options = "--device cpu --model bonsai-mini --context 8"
        return self.shell(f"{waiting} {limits} abba {command} {options}")

    def test_threads_without_a_core_each_get_one_warning(self) -> None:
        for command in "decode --steps 1", "tune --max-variants 1 --budget 2s":
            self.assertEqual(self.on_one_core(2, command).count(WARNING), 1)

    def test_one_thread_or_threads_that_sleep_get_none(self) -> None:
        self.assertNotIn(WARNING, self.on_one_core(1, "decode --steps 1"))
        passive = self.on_one_core(2, "decode --steps 1", "OMP_WAIT_POLICY=PASSIVE")
        self.assertNotIn(WARNING, passive)


if __name__ == "__main__":
    unittest.main()
