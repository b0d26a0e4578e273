#!/usr/bin/python3
"""Runs the worked example of each page. Usage: examples_test.py BUILD_FOLDER [PAGE...]

That is a page's `$ ` lines, in one shell and an empty folder that has `examples/` and `sdk/`.
Timings differ from one machine to the next, so no figure or verdict is compared.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Their examples need an installed package or Triton, and run in the tests of those.
TESTED_ELSEWHERE = {"docs/your-kernel.md", "docs/triton.md"}
PAGES = [
    name
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (name := str(path.relative_to(ROOT))) not in TESTED_ELSEWHERE
    and "\n    $ " in path.read_text()
]
NEEDS_A_GPU = re.compile(r"bonsai-27b|llama-8b|\.cu\b")
# These may find a regression, or fail to rule one out.
GATE = re.compile(r"\babba (compare|bisect|nightly)\b")
END = "the command ended with"


def example_of(page: str) -> list[tuple[str, str]]:
    """Each command, with the output that the page shows for it."""
    text = (ROOT / page).read_text()
    found = re.findall(r"^    \$ ((?:.*\\\n)*.*)\n((?:(?:    (?!\$ ).*)?\n)*)", text, re.M)
    return [(command, shown) for command, shown in found if not NEEDS_A_GPU.search(command)]


def faults_of(page: str, build: Path) -> list[str]:
    example = example_of(page)
    if not example:
        return ["it has no worked example"]
    script = "".join(f"{command}\nprintf '\\n{END} %s\\n' $?\n" for command, _ in example)
    # The build under test may have uncommitted changes.
    script = script.replace("abba dispatch --", "abba dispatch --allow-dirty --")
    with tempfile.TemporaryDirectory(prefix="abba-manual-") as folder:
        for name in ("examples", "sdk"):
            Path(folder, name).symlink_to(ROOT / name)
        path = f"{build / 'bin'}:{os.environ['PATH']}"
        printed = subprocess.run(
            ["bash", "-c", script],
            cwd=folder,
            env=os.environ | {"PATH": path, "XDG_CACHE_HOME": f"{folder}/cache"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ).stdout
    results = re.findall(rf"(.*?)\n{END} (\d+)\n", printed, re.S)
    faults = []
    for (command, shown), (output, status) in zip(example, results, strict=True):
        has_verdict = GATE.search(command) and re.search(r"^Run \d+: \w+, complete", output, re.M)
        is_fine = status == "0" or (has_verdict and status in ("1", "3"))
        headings = re.findall(r"Run \d+: (\w+, complete)", shown)
        if not is_fine or not all(heading in output for heading in headings):
            faults.append(f"`{command}` ended with {status}:\n{output}")
    return faults


def main() -> int:
    failed = False
    for page in sys.argv[2:] or PAGES:
        faults = faults_of(page, Path(sys.argv[1]).resolve())
        print(f"{page}: {'FAILED' if faults else 'passed'}", *faults, sep="\n", flush=True)
        failed = failed or bool(faults)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
