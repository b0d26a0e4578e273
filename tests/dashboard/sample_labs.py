"""The databases that the browser test looks at."""

import json
import subprocess
import time

from simulated_lab import CRASH, NAN, Json, Lab, commit_of, engine, variant

MARKUP = "</script><b>x"
OTHER_DEVICE = 'GPU "2" & <b>#?%'
LOG = "<b>no device</b> \\u2028 ${alert(1)}"


def nights_engine(night: int) -> Json:
    """Night 2 has a new driver. Night 3 slows the winning GEMV, and changes the bits of a norm."""
    broken = night == 3
    gemv = [
        variant("full", 8),
        variant("pipelined", 8.8 if broken else 7, fingerprint=str(broken)),
        # The simulator's occupancy is the length of the name.
        variant("chunked-for-occupancy", 9, isolated_seconds=0.005),
        variant(MARKUP, 8.5),
        variant("scalar", 6, numerics="other"),
        variant("crashes", 8, flaw=CRASH),
    ]
    norm = [variant("tree", 2, true_numerics="odd" if broken else "", fingerprint=str(broken))]
    driver = "570" if night < 2 else "580"
    return engine({"gemv": gemv, "norm": norm}, commit=commit_of(night), driver=driver)


def fill_busy(lab: Lab) -> dict[str, int]:
    """Every kind of run, on two devices. Returns the ids of some."""
    runs = {}
    for i in range(9):
        sites = {"attention": [variant("__proto__", 10 if i < 6 else 11), variant("slow", 12)]}
        worker = lab.worker(engine(sites, device=OTHER_DEVICE, commit=commit_of(i)))
        lab.abba("tune", "--worker", worker, "--model", MARKUP)

    for night in (1, 2, 3):
        engines = {"tonight": nights_engine(night), "last_night": nights_engine(night - 1)}
        matrix = {"model": "small", "batch": [1, 4]}
        done = lab.night(matrix, int(night == 3), reference=nights_engine(1), **engines)
        runs[f"night {night}"], runs[f"tune {night}"] = done["run"], done["cells"][0]["tune"]
    lab.write_night("broken", {"model": "large"}, worker=f"echo '{LOG}' >&2; exit 1")
    lab.abba("nightly", "broken.json", status=3)

    old, new = lab.worker(nights_engine(2), "old.json"), lab.worker(nights_engine(3), "new.json")
    (lab.folder / "plan.json").write_text('{"gemv": "pipelined"}')
    sides = ["--worker-a", old, "--worker-b", new, "--plan-a", "plan.json", "--plan-b", "plan.json"]
    small = ["--model", "small"]
    runs["compare"] = lab.abba("compare", *sides, *small, "--batch", "1,4", status=1)["run"]
    runs["profile"] = lab.abba("profile", "--worker", new, *small)["run"]
    runs["calibrate"] = lab.abba("calibrate", "--worker", old, *small, "--comparisons", "2")["run"]
    runs["verify"] = lab.abba("verify", "--worker", old, status=1)["run"]
    benchmark = {"name": MARKUP, "run_type": "iteration", "real_time": 2.5, "time_unit": "us"}
    (lab.folder / "bench.json").write_text(json.dumps({"context": {}, "benchmarks": [benchmark]}))
    lab.abba("import", "bench.json")
    runs["import"] = runs["verify"] + 1
    return runs


# Stops passing requests on in the middle of a tune, so that the test need not race it.
STALL = """n=0; while read -r line; do
  n=$((n + 1)); if [ $n = 150 ]; then touch stalled; exec cat >/dev/null; fi
  printf '%s\\n' "$line"
done | """


def fill_unfinished(lab: Lab) -> None:
    """Run 1 is killed, and run 2 fails."""
    sites = {"gemv": [variant(f"width-{i}", 8 + i) for i in range(8)]}
    command = lab.command("tune", "--timeout", "1h", "--worker", STALL + lab.worker(engine(sites)))
    with subprocess.Popen(command, cwd=lab.folder, stderr=subprocess.DEVNULL) as tune:
        while not (lab.folder / "stalled").exists() and tune.poll() is None:
            time.sleep(0.01)
        tune.kill()
    wrong = lab.worker(engine({"gemv": [variant("nan", 8, flaw=NAN)]}))
    lab.abba("tune", "--worker", wrong, "--batch", "2", status=1)


def fill_bisected(lab: Lab) -> tuple[int, str]:
    """Two nights of a plain command. Returns the second one's bisection, and its culprit."""

    def git(*arguments: str) -> str:
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        command = ["git", *author, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=lab.folder, text=True).strip()

    def commit(cost: int, subject: str) -> str:
        command = f"echo >>runs; echo cost {cost}.$(($(wc -l <runs) * 7 % 10))"
        project = {"command": command, "figure_from": r"regex:cost (\S+)", "better": "lower"}
        (lab.folder / "abba.json").write_text(json.dumps(project))
        git("add", "abba.json")
        git("commit", "--quiet", "--allow-empty", "--message", subject)
        return git("rev-parse", "HEAD")

    git("init", "--quiet")
    commit(10000, "first")
    lab.write_night("nightly", {}, ref="HEAD", cache="cache", bisect=True, min_replicates=4)
    lab.abba("nightly", "nightly.json")
    commit(10000, "before")
    culprit = commit(11000, MARKUP)
    commit(11000, "after")
    lab.abba("nightly", "nightly.json", status=1)
    return next(run["id"] for run in lab.abba("runs")["runs"] if run["kind"] == "bisect"), culprit
