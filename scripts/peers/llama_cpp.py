#!/usr/bin/env python3
"""Times llama.cpp beside abba, on the same GGUF files and one device.

The two take turns, each in a process of its own. Exits with 1 if a row lacks one of its sides.
Example: python3 scripts/peers/llama_cpp.py llama.cpp/build/bin model.gguf --plan table.json
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Row:
    model: str
    phase: str
    batch: int
    context: int
    # Tokens a second, in each round.
    abba: list[float] = field(default_factory=list)
    llama_cpp: list[float] = field(default_factory=list)
    abba_wall_seconds: list[float] = field(default_factory=list)  # with loading
    fallbacks: Any = None  # the sites that the plan has no choice for
    problem: str = ""


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.environment: dict[str, str] = {}

    def json_of(self, program: Path, *arguments: object) -> Any:
        done = subprocess.run(
            [program.absolute(), *map(str, arguments)],
            capture_output=True,
            text=True,
            errors="replace",
            timeout=self.options.timeout,
            check=False,
        )
        if done.returncode != 0:
            last_words = " ".join(done.stderr.strip().splitlines()[-2:])
            raise RuntimeError(f"{program.name} exited with {done.returncode}: {last_words}")
        return json.loads(done.stdout)

    def time_abba(self, row: Row) -> None:
        options = self.options
        began = time.monotonic()
        report = self.json_of(
            options.bin / "abba",
            *("decode", "--json", "--model", row.model, "--device", options.device),
            *("--phase", row.phase, "--batch", row.batch, "--context", row.context),
            *("--steps", options.steps if row.phase == "decode" else 1, "--plan", options.plan),
        )
        row.abba_wall_seconds.append(time.monotonic() - began)
        row.abba.append(report["tokens_per_second"])
        row.fallbacks = report["fallbacks"]
        self.environment |= report["environment"]

    def time_llama_cpp(self, row: Row) -> None:
        """On the device that abba had, and on a CPU with as many threads."""
        options = self.options
        common = ["-m", row.model]
        if options.device == "cpu":
            common += ["-dev", "none", "-ngl", "0", "-t", self.environment["threads"]]
        else:
            common += ["-dev", options.device.upper().replace(":", ""), "-ngl", "999"]
        if row.batch > 1:
            cache = row.batch * (row.context + options.steps)
            report = self.json_of(
                options.programs / "llama-batched-bench",
                *(*common, "-fa", "on", "--output-format", "jsonl", "-c", cache),
                *("-npp", row.context, "-ntg", options.steps, "-npl", row.batch),
            )
            row.llama_cpp.append(report["speed_tg"])
            return
        work = ["-p", 0, "-n", options.steps, "-d", row.context]
        if row.phase == "prefill":
            work = ["-p", row.context, "-n", 0]
        (report,) = self.json_of(
            options.programs / "llama-bench", *common, "-fa", 1, *work, "-o", "json"
        )
        row.llama_cpp.append(statistics.median(report["samples_ts"]))
        self.environment["llama_cpp_commit"] = report["build_commit"]

    def measure(self, row: Row) -> None:
        try:
            for _ in range(self.options.rounds):
                self.time_abba(row)
                self.time_llama_cpp(row)
        except (OSError, RuntimeError, ValueError, subprocess.TimeoutExpired) as error:
            row.problem = str(error)


def rows_of(options: argparse.Namespace) -> list[Row]:
    rows = []
    for model in map(str, options.models):
        rows += [Row(model, "decode", batch, options.context) for batch in options.batch]
        if options.prompt > 0:
            rows.append(Row(model, "prefill", 1, options.prompt))
    return rows


def print_row(row: Row) -> None:
    """At once, so that a run that is cut short still has its first rows."""

    def rate(rounds: list[float]) -> str:
        if len(rounds) < 2:
            return f"{rounds[0]:.1f}" if rounds else "-"
        return f"{statistics.median(rounds):.1f} ({min(rounds):.1f} to {max(rounds):.1f})"

    line = f"{Path(row.model).name}, {row.phase}, batch {row.batch}, context {row.context}: "
    line += f"abba {rate(row.abba)}, llama.cpp {rate(row.llama_cpp)}"
    if row.problem:
        line += f"; failed: {row.problem}"
    else:
        line += f"; {statistics.median(row.abba) / statistics.median(row.llama_cpp):.2f} times"
    if row.fallbacks:
        line += f"; defaults at {len(row.fallbacks)} sites"
    print(line, flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("programs", type=Path, help="the folder that holds llama-bench")
    add("models", type=Path, nargs="+", help="GGUF files")
    add("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin", help="abba's programs")
    add("--device", default="cuda:0", help="cuda:N or cpu (default: %(default)s)")
    add("--plan", default="default", help="a plan's name or a dispatch table, for abba")
    add("--context", type=int, default=512, help="of a decode (default: %(default)s)")
    add("--steps", type=int, default=64, help="of a decode (default: %(default)s)")
    add(
        "--batch",
        type=int,
        nargs="*",
        default=[1],
        help="of a decode; above 1, llama-batched-bench",
    )
    add("--prompt", type=int, default=2048, help="of a prefill, or 0 (default: %(default)s)")
    add("--rounds", type=int, default=3, help="turns of each side (default: %(default)s)")
    add("--timeout", type=float, default=600, help="seconds for each turn (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every timing there")
    options = parser.parse_args()
    for path in [options.bin / "abba", options.programs / "llama-bench", *options.models]:
        if not path.is_file():
            parser.error(f"{path} is not a file")
    if options.rounds < 1:
        parser.error("--rounds is below 1")
    return options


def main() -> int:
    options = parse_options()
    comparison = Comparison(options)
    rows = rows_of(options)
    for row in rows:
        comparison.measure(row)
        print_row(row)
    device = comparison.environment.get("device", options.device)
    print(f"tokens/s on {device}, with abba's plan {options.plan}")
    if options.json:
        report = {"environment": comparison.environment, "rows": list(map(asdict, rows))}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return 1 if any(row.problem for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
