#!/usr/bin/env python3
"""Benchmarks cuBLAS, PyTorch's int4 matmul and transformers beside abba, on one device.

Each row has abba's fastest variant and the peer's fastest form, at batch 1. GEMVs run in a CUDA
graph, over copies of the matrix that fill L2 32 times, and only abba's time includes the activation
or the soft cap. transformers decodes with a static cache.

Needs torch and transformers, and no network: all weights are seeded. Exits with 1 if a row of the
table lacks one of its sides. Example: python3 scripts/peers/compare.py --bin build/bin
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
GEMVS = ("dense_gemv", "affine_gemv")


class Part:
    """A process of its own, so that its crash or hang costs only its own figures."""

    def __init__(self, name: str, command: list[str | Path], problems: list[str]) -> None:
        self.name = name
        self.problems = problems
        self.process = None
        try:
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        except OSError as error:
            problems.append(f"{name}: {error}")

    def output(self, timeout: float, request: Json | None = None) -> str:
        """All that it printed, even if it then failed."""
        if self.process is None:
            return ""
        began = time.monotonic()
        line = json.dumps(request) + "\n" if request else None
        try:
            text, _ = self.process.communicate(line, timeout)
            if self.process.returncode != 0:
                self.problems.append(f"{self.name}: exit status {self.process.returncode}")
        except subprocess.TimeoutExpired:
            self.process.kill()
            text, _ = self.process.communicate()
            self.problems.append(f"{self.name}: stopped after {timeout:g} s")
        print(f"{self.name}: {time.monotonic() - began:.1f} s", file=sys.stderr)
        return text

    def objects(self, timeout: float, request: Json | None = None) -> list[Json]:
        """The whole JSON objects at the front of its output."""
        text, found = self.output(timeout, request), []
        try:
            while text := text.lstrip():
                value, end = json.JSONDecoder().raw_decode(text)
                found.append(value)
                text = text[end:]
        except json.JSONDecodeError:
            self.problems.append(f"{self.name}: its output is cut short, or not JSON")
        return found


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.problems: list[str] = []
        self.environment: Json = {}
        self.rows: list[Json] = []
        self.launches = ["serial"]

    def abba(self, program: str, *arguments: str) -> Part:
        command = [self.options.bin / program, *arguments, "--device", self.options.device]
        return Part(program, command, self.problems)

    def peer(self, script: str) -> Part:
        return Part(script, [sys.executable, HERE / f"{script}.py"], self.problems)

    def gemv_sites(self, model: str) -> list[Json]:
        request = {"id": 1, "op": "describe", "cell": {"model": model}}
        for reply in self.abba("abba-decode").objects(self.options.timeout, request):
            if "sites" in reply:
                self.environment = reply["environment"]
                if any(site["name"] == "launch" for site in reply["sites"]):
                    self.launches = ["serial", "overlapped"]
                return [site for site in reply["sites"] if site["operation"] in GEMVS]
            self.problems.append(f"abba-decode: {json.dumps(reply.get('error'))}")
        return []

    def our_gemvs(self, model: str, sites: list[Json], launch: str) -> list[Json]:
        names = "|".join(site["name"] for site in sites)
        bench = self.abba(
            "abba-bench",
            f"--model={model}",
            f"--launch={launch}",
            f"--benchmark_filter=/({names})/[^/]*/batch:",
            "--benchmark_min_time=0.008",
            "--benchmark_format=json",
        )
        timings = []
        for report in bench.objects(self.options.timeout):
            for run in report["benchmarks"]:
                site, variant = run["name"].split("/")[-4:-2]
                outcome = {"seconds": run["real_time"] / 1e6}
                if run.get("error_occurred"):
                    outcome = {"error": run["error_message"]}
                timings.append({"site": site, "form": variant, "launch": launch} | outcome)
        return timings

    def our_decode(self, model: str) -> list[Json]:
        options = self.options
        decode = self.abba(
            "abba",
            "decode",
            f"--model={model}",
            f"--context={options.context}",
            f"--steps={options.steps}",
            f"--plan={options.plan}",
            "--json",
        )
        return [
            {"form": Path(options.plan).name, "seconds": 1 / report["tokens_per_second"]}
            for report in decode.objects(options.timeout)
            if report.get("tokens_per_second")
        ]

    def add_row(self, labels: Json, ours: list[Json], theirs: list[Json]) -> None:
        for timing in ours + theirs:
            if "error" in timing:
                form = ", ".join(timing[key] for key in ("form", "launch") if key in timing)
                self.problems.append(f"{labels['site']}, {form}: {timing['error']}")
        abba = fastest([timing for timing in ours if timing.get("launch") != "overlapped"])
        overlapped = fastest([timing for timing in ours if timing.get("launch") == "overlapped"])
        peer = fastest(theirs)
        row = {"abba": abba, "peer": peer, "speedup": speedup(abba, peer), "tried": ours + theirs}
        row |= {"overlapped": overlapped, "overlapped_speedup": speedup(overlapped, peer)}
        self.rows.append(labels | row)

    def is_whole(self, row: Json) -> bool:
        overlaps = "overlapped" in self.launches and row["site"] != "decode step"
        return bool(row["speedup"] and (row["overlapped"] or not overlaps))

    def run(self) -> None:
        options = self.options
        # The peers spend seconds on imports, which overlap abba's turn. Only one uses the device.
        gemv_peers = [self.peer("torch_gemv") for _ in options.gemv_models]
        decode_peers = [self.peer("transformers_decode") for _ in options.decode_models]
        sites = {model: self.gemv_sites(model) for model in options.gemv_models}
        gemvs = {
            model: [run for launch in self.launches for run in self.our_gemvs(model, found, launch)]
            for model, found in sites.items()
            if found
        }
        decodes = {model: self.our_decode(model) for model in options.decode_models}

        for model, peer in zip(options.gemv_models, gemv_peers, strict=True):
            request = {"device": options.device, "sites": sites[model]}
            theirs = peer.objects(options.timeout, request)
            if not sites[model]:
                self.add_row({"model": model, "site": "no GEMV site", "shape": ""}, [], [])
            for site in sites[model]:
                self.add_row(
                    {"model": model, "site": site["name"], "shape": site["shape"]},
                    [timing for timing in gemvs[model] if timing["site"] == site["name"]],
                    [timing for timing in theirs if timing["site"] == site["name"]],
                )
        for model, peer in zip(options.decode_models, decode_peers, strict=True):
            keys = ("device", "context", "steps", "compile")
            request = {"model": model} | {key: getattr(options, key) for key in keys}
            theirs = peer.objects(options.timeout * (30 if options.compile else 1), request)
            labels = {"model": model, "site": "decode step", "shape": f"context {options.context}"}
            self.add_row(labels, decodes[model], theirs)


def fastest(timings: list[Json]) -> Json | None:
    timed = [timing for timing in timings if "seconds" in timing]
    return min(timed, key=lambda timing: timing["seconds"], default=None)


def speedup(ours: Json | None, theirs: Json | None) -> float | None:
    return theirs["seconds"] / ours["seconds"] if ours and theirs else None


def print_table(rows: list[Json]) -> None:
    def timed(side: Json | None) -> list[str]:
        return [side["form"], f"{side['seconds'] * 1e6:.1f}"] if side else ["-", "-"]

    def ratio(value: float | None) -> str:
        return f"{value:.2f}" if value else "-"

    titles = ["model", "site", "shape", "abba", "µs", "peer", "µs", "speed-up"]
    lines = [[*titles, "abba, overlapped", "µs", "speed-up"]]
    for row in rows:
        cells = [row["model"], row["site"], row["shape"], *timed(row["abba"]), *timed(row["peer"])]
        cells += [ratio(row["speedup"]), *timed(row["overlapped"])]
        lines.append([*cells, ratio(row["overlapped_speedup"])])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        padded = zip(cells, "<<<<><>><>>", widths, strict=True)
        print("  ".join(f"{cell:{side}{width}}" for cell, side, width in padded))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--bin", type=Path, default=HERE.parents[1] / "build/bin", help="abba's programs")
    add("--device", default="cuda:0", help="cuda:N or cpu (default: %(default)s)")
    add(
        "--gemv-models",
        nargs="*",
        default=["gemma4-12b", "gemma4-12b-q4"],
        help="bf16 or 4-bit models whose GEMVs to time (default: %(default)s)",
    )
    add(
        "--decode-models",
        nargs="*",
        default=["gemma4-12b"],
        help="gemma4-12b (the default), gemma4-mini or none",
    )
    add("--plan", default="default", help="a plan's name or a dispatch table, for abba's decode")
    add("--context", type=int, default=512, help="default: %(default)s")
    add("--steps", type=int, default=32, help="default: %(default)s")
    add("--compile", action="store_true", help="also try torch.compile, which takes minutes")
    add("--timeout", type=float, default=40, help="seconds for each part (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every timing there")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    comparison = Comparison(options)
    comparison.run()
    print(f"{comparison.environment.get('device', options.device)}, batch 1, seeded random weights")
    print_table(comparison.rows)
    for problem in comparison.problems:
        print(f"failed: {problem}")
    if options.json:
        report = {key: getattr(comparison, key) for key in ("environment", "rows", "problems")}
        options.json.write_text(json.dumps(report, indent=1) + "\n")
    return 0 if all(map(comparison.is_whole, comparison.rows)) else 1


if __name__ == "__main__":
    sys.exit(main())
