#!/usr/bin/python3
"""Nights on pretend cards and on a pretend Slurm."""

import json
import subprocess
import unittest
from typing import Any

from machine import MachineTest

# The slow card has the lower PCI address. CUDA numbers the fast one first, unless told not to.
NVIDIA_SMI = """case $1 in
*compute_cap*) echo 'Slow, 7.5'; echo 'Fast, 8.9' ;;
*) echo 'GPU-pretend-a, Slow'; echo 'GPU-pretend-b, Fast' ;;
esac"""
WORKER = """
import os, sys, abba
cards = [("GPU-pretend-a", "Slow"), ("GPU-pretend-b", "Fast")]
if os.environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
    cards.reverse()
seen = os.environ["CUDA_VISIBLE_DEVICES"]
uuid, name = cards[int(seen)] if seen.isdigit() else (seen, dict(cards)[seen])
environment = {"device": name} if sys.argv[1:] else {"device": "a " + name, "device_id": uuid}

class Engine(abba.Worker):
    def describe(self, cell):
        return {"workload": "w", "environment": environment, "sites": [abba.site("s", "x")]}
    def prepare(self, cell, plan): pass
    def run(self, instance): return 0.001234
    def verify(self, instance): return "same"

abba.serve(Engine())
"""


class Night(MachineTest):
    def night(self, status: int, file: dict[str, Any], options: str = "") -> Any:
        self.write("n.json", json.dumps({"matrix": {"batch": [1, 2]}, "budget": "1h"} | file))
        self.said = self.shell(f"abba nightly n.json --json {options} >night.json", status)
        return json.loads(self.read("night.json"))["cells"]


class MixedCards(Night):
    def setUp(self) -> None:
        super().setUp()
        self.pretend("nvidia-smi", NVIDIA_SMI)
        self.write("w.py", WORKER)

    def cards_used(self, visible: str, argument: str = "", **file: Any) -> list[str]:
        self.environment["CUDA_VISIBLE_DEVICES"] = visible
        options = file.pop("options", "")
        cells = self.night(0, {"worker": f"/usr/bin/python3 w.py {argument}", **file}, options)
        for cell in cells:
            self.assertIn(cell["gpu"], ("any", cell["device"].removeprefix("a ")))
        return [f"{cell['gpu']}: {cell['device']}" for cell in cells]

    def test_cells_are_filed_under_the_card_that_the_worker_reports(self) -> None:
        self.assertEqual(self.cards_used("0"), ["Fast: a Fast"] * 2)
        self.assertEqual(self.cards_used("1", "by-name"), ["Slow: Slow"] * 2)
        self.assertEqual(self.cards_used("0,1"), ["Fast: a Fast"] * 2 + ["Slow: a Slow"] * 2)
        self.assertEqual(self.cards_used("GPU-pretend-a"), ["Slow: a Slow"] * 2)
        self.environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        self.assertEqual(self.cards_used("0"), ["Slow: a Slow"] * 2)

    def test_slurms_numbers_are_in_the_order_of_the_bus(self) -> None:
        run_tasks = """for last; do :; done
        for task in "$last"/cell-*.json; do abba nightly --task "$task" >&2; done; echo 7"""
        self.pretend("sbatch", run_tasks)
        self.pretend("squeue", "")
        self.assertEqual(self.cards_used("0", options="--executor slurm"), ["any: a Slow"] * 2)

    def test_the_built_in_worker_leaves_out_an_old_card(self) -> None:
        cells = self.night(3, {"matrix": {"model": "no-such-model"}})
        self.assertEqual([cell["gpu"] for cell in cells], ["Fast"])
        self.assertIn("leaving out the Slow", self.said)


class Slurm(Night):
    def setUp(self) -> None:
        """A job of the cluster `gpu` is seen and cancelled only by a command that names it."""
        super().setUp()
        self.write("queue", "")
        self.write("state", "RUNNING (None) in main\n")
        self.pretend("sbatch", 'echo "$*" >>submitted; cat state >>queue; echo "7;gpu"')
        only_there = 'case "$*" in *--clusters=gpu*) ;; *) exit ;; esac'
        self.pretend("squeue", f"{only_there}; echo 'CLUSTER: gpu'; cat queue")
        self.pretend("scancel", f'{only_there}; [ "$SCANCEL_PARTITION" ] || : >queue')
        self.environment["SCANCEL_PARTITION"] = "another"

    def start_waiting(self, options: str = "") -> subprocess.Popen[str]:
        file = {"matrix": {"batch": 1}, "budget": "1h", "slurm": {"options": ["--clusters=gpu"]}}
        self.write("n.json", json.dumps(file))
        command = f"exec abba nightly n.json --executor slurm {options}"
        night = self.start(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        self.assertTrue(any("1 RUNNING" in line for line in night.stderr or ()))
        return night

    def test_another_clusters_job_is_awaited_and_cancelled_even_after_a_kill(self) -> None:
        killed = self.start_waiting()
        killed.kill()
        killed.wait()
        resumed = self.start_waiting("--resume")
        self.assertEqual(self.read("submitted").count("\n"), 2)
        self.assertEqual(self.read("queue").count("\n"), 1)
        resumed.terminate()
        resumed.communicate()
        self.assertEqual(self.read("queue"), "")

    def test_a_job_that_can_never_start_fails_its_cells_at_once(self) -> None:
        reasons = ["PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxGRESPerJob"]
        self.write("state", "".join(f"PENDING ({reason}) in main\n" for reason in reasons))
        for cell in self.night(3, {}, "--executor slurm"):
            self.assertRegex(cell["error"], "will not start.*AssocMaxGRESPerJob")
        self.assertEqual((self.read("submitted").count("\n"), self.read("queue")), (1, ""))

    def test_a_job_that_only_waits_its_turn_is_left_alone(self) -> None:
        look = "echo >>looks; [ $(wc -l <looks) -gt 8 ] || cat state"
        self.pretend("squeue", look)
        self.write("state", "PENDING (QOSMaxGRESPerUser) in a\n")
        for cell in self.night(3, {"slurm": {"attempts": 1}}, "--executor slurm"):
            self.assertIn("ended early", cell["error"])

    def test_the_users_own_request_for_gpus_stands_alone(self) -> None:
        self.write("state", "")

        def adds_gres(*options: str) -> bool:
            self.night(3, {"slurm": {"options": options, "attempts": 1}}, "--executor slurm")
            return "--gres=gpu:1" in self.read("submitted").splitlines()[-1]

        self.assertTrue(adds_gres("--partition=gpus", "--gpu-freq=high"))
        for option in "--gpus=h100:1", "--gpus-per-node=1", "-G1", "--tres-per-task=gres/gpu:1":
            self.assertFalse(adds_gres(option), option)
        self.environment["SBATCH_GRES"] = "gpu:h100:1"
        self.assertFalse(adds_gres())


if __name__ == "__main__":
    unittest.main()
