#!/usr/bin/env python3
"""Runs two nights of four cells on a real Slurm, and cancels, requeues and interrupts them.
Then runs two of a plain command, and bisects.

Usage: tests/nightly/slurm_test.py BUILD_FOLDER
It needs Debian's slurmctld, slurmd, slurm-client, munge and libnss-wrapper.
"""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from slurm_cluster import PATIENCE, cluster, missing_parts, output, running, wait_for

SKIPPED = 77

# Passes requests on to the simulator. In the middle of its tune, a task that has a file `hold-N`
# renames that to `held-N` and stalls, so that the test need not race it.
WORKER = """\
echo "$CUDA_VISIBLE_DEVICES" >>gpus-used
count=0
while read -r line; do
  count=$((count + 1))
  if [ $count = 150 ] && mv "hold-$SLURM_ARRAY_TASK_ID" "held-$SLURM_ARRAY_TASK_ID"; then
    sleep 3600
  fi
  printf '%s\\n' "$line"
done | "$SIMULATOR" "$1"
"""
NIGHT = {
    "worker": "sh worker.sh engine.json",
    "reference": {"worker": "sh worker.sh reference.json"},
    "matrix": {"batch": [1, 8], "extra": {"experts": [2, 4]}},
    "budget": "4h",
    "timeout": "1h",
    "slurm": {"options": ["--partition=test"]},
}


def write_engine(name: str, slowdown: float) -> None:
    """Describes an engine as tests/lab/simulated_worker.hpp does."""
    plain = {"numerics": "exact", "flaw": 0, "true_numerics": "", "idles": "", "fingerprint": "1"}
    variants = [
        plain | {"name": variant, "seconds": seconds * slowdown, "isolated_seconds": 0}
        for variant, seconds in [("full", 0.010), ("pipelined", 0.009), ("chunked", 0.011)]
    ]
    quiet = ["drift", "outliers", "second_instance", "spoiled"]
    instant = ["prepare_seconds", "start_seconds", "profile_seconds"]
    engine = {
        "sites": [{"name": "gemv", "variants": variants}],
        "machine": dict.fromkeys(quiet + instant, 0) | {"noise": 1e-4, "instance_bias": 1e-4},
        "environment": {"device": "Test GPU"},
        "interactions": [],
        "plans": {},
        "questions": [],
        "verifies": True,
        "has_reference": True,
        "seed": 1,
    }
    Path(name).write_text(json.dumps(engine))


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what}: {found!r}, and not {wanted!r}")
    print(f"ok: {what}", flush=True)


def abba(*arguments: str | Path) -> Any:
    return json.loads(output("abba", *arguments, "--json"))


def select(sql: str, database: str = "abba.db") -> list[Any]:
    with contextlib.closing(sqlite3.connect(database)) as connection:
        return [row[0] for row in connection.execute(sql)]


def start_night(*options: str) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    command = ["abba", "nightly", "nightly.json", "--executor", "slurm", *options]
    return running(command, Path("abba.log"))


def stalled_task(night: subprocess.Popen[bytes], number: int) -> str:
    held = Path(f"held-{number}")
    wait_for(f"task {number} to stall", lambda: held.exists() or night.poll() is not None)
    held.unlink()
    jobs = output("squeue", "--noheader", "--array", "--format=%i").split()
    return next(job for job in jobs if job.endswith(f"_{number}"))


def expect_resumed(night: Any, number: int) -> None:
    log = Path(f"abba-slurm/abba-{night['uid']}/cell-{number}.log").read_text()
    expect(f"task {number} resumed its tune", log.count("resuming the tune"), 1)
    cut_short = select(
        "SELECT count(*) FROM replicates r JOIN comparisons c ON c.id = r.comparison_id "
        f"WHERE c.run_id = {night['cells'][number - 1]['tune']} AND r.log_speedup IS NULL"
    )
    expect("its one run has the replicate that was cut short", cut_short, [1])


def first_night() -> None:
    for number in 2, 3:
        Path(f"hold-{number}").touch()
    with start_night() as process:
        output("scancel", stalled_task(process, 2))
        output("scontrol", "requeue", stalled_task(process, 3))  # As a pre-emption does.
        expect("the first night passes", process.wait(PATIENCE), 0)
    night = abba("show", "1")
    expect("four cells are tuned", [c["plan"] for c in night["cells"]], [{"gemv": "pipelined"}] * 4)
    expect("only the cancelled task was submitted again", "has cells 2;" in read_log(), True)
    expect_resumed(night, 2)
    expect_resumed(night, 3)
    expect("each task saw one GPU", set(Path("gpus-used").read_text().split()), {"0", "1"})
    expect("no variant is blamed for a signal", select("SELECT count(*) FROM faults"), [0])

    tasks = sorted(Path("abba-slurm").glob("*/cell-*.db"))
    expect("no task left a write-ahead log", list(Path("abba-slurm").glob("*/*.db?*")), [])
    expect(
        "a merge adds 4 tunes and 4 comparisons", abba("merge", "--db=new.db", *tasks)["added"], 8
    )
    for database in "new.db", "abba.db":
        again = abba("merge", f"--db={database}", *tasks)
        expect(f"merging again adds nothing to {database}", again["unchanged"], 8)
    count = "SELECT count(*) FROM samples"
    expect("both have every sample", select(count, "new.db"), select(count))


def second_night() -> None:
    write_engine("engine.json", 1.02)
    Path("hold-4").touch()
    with start_night() as process:
        stalled_task(process, 4)
        process.terminate()
        expect("abba stops on SIGTERM", process.wait(PATIENCE), 128 + signal.SIGTERM)
    wait_for("its array to be cancelled", lambda: not output("squeue", "--noheader"))
    with start_night("--resume") as process:
        expect("the resumed night fails the gate", process.wait(PATIENCE), 1)
    nights = select("SELECT run_id FROM nights")
    expect("there are two nights", len(nights), 2)
    night = abba("show", str(nights[1]))
    expect("every cell regressed", [f["kind"] for f in night["findings"]], ["regression"] * 4)
    expect_resumed(night, 4)
    stored = select("SELECT count(*) FROM trials WHERE reason LIKE 'the stored choice%'")
    expect("every task started from last night's choice", stored, [4])


def nights_of_a_command() -> None:
    Path("repository").mkdir()

    def commit(cost: int) -> str:
        command = f'test "$CUDA_VISIBLE_DEVICES" && echo cost {cost}.$(($$ % 10))'
        project = {"command": command, "figure_from": r"regex:cost (\S+)", "better": "lower"}
        Path("abba.json").write_text(json.dumps(project))
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        output("git", "add", "abba.json")
        output("git", *author, "commit", "--no-gpg-sign", "--allow-empty", "--message=Change")
        return output("git", "rev-parse", "HEAD").strip()

    with contextlib.chdir("repository"):
        output("git", "init")
        night = {"ref": "HEAD", "bisect": True, "cache": "cache", "min_replicates": 4}
        night |= {"budget": "1h", "slurm": NIGHT["slurm"]}
        Path("nightly.json").write_text(json.dumps(night))
        commit(10000)
        with start_night() as process:
            expect("a command's first night passes", process.wait(PATIENCE), 0)
        commits = [commit(cost) for cost in (10000, 11000, 11000)]
        with start_night() as process:
            expect("its second fails the gate", process.wait(PATIENCE), 1)
        named = select("SELECT to_commit FROM findings WHERE kind = 'bisected'")
        expect("the task has bisected", named, [commits[1]])


def night_that_cannot_start() -> None:
    output("scontrol", "update", "PartitionName=test", "MaxTime=1")
    Path("nightly.json").write_text(json.dumps(NIGHT))
    with start_night("--db=refused.db") as process:
        expect("a night past the partition's time limit fails", process.wait(PATIENCE), 3)
    errors = select("SELECT error FROM night_cells", "refused.db")
    expect("each cell says why", ["PartitionTimeLimit" in error for error in errors], [True] * 4)
    wait_for("its array to be cancelled", lambda: not output("squeue", "--noheader"))


def read_log() -> str:
    return Path("abba.log").read_text()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if lacking := missing_parts():
        print(f"skipped, since this machine lacks {', '.join(lacking)}")
        sys.exit(SKIPPED)
    build = Path(sys.argv[1]).resolve()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="abba-slurm-") as scratch, contextlib.chdir(scratch):
        Path("nvidia-smi").write_text("#!/bin/sh\necho 'GPU-a, Test GPU'; echo 'GPU-b, Test GPU'\n")
        Path("nvidia-smi").chmod(0o755)
        Path("worker.sh").write_text(WORKER)
        Path("nightly.json").write_text(json.dumps(NIGHT))
        for name in "engine.json", "reference.json":
            write_engine(name, 1)
        os.environ["PATH"] = f"{scratch}:{build / 'bin'}:{os.environ['PATH']}"
        os.environ["SIMULATOR"] = str(build / "tests/bin/abba-simulator")
        try:
            with cluster(Path(scratch, "cluster")):
                first_night()
                second_night()
                nights_of_a_command()
                night_that_cannot_start()
        except Exception:
            for log in sorted(Path().rglob("*.log")):
                print(f"== {log}", *log.read_text().splitlines()[-40:], sep="\n")
            raise


if __name__ == "__main__":
    main()
