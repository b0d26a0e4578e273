#!/usr/bin/python3
"""The Python look-up against the C++ one, on seeded tables. Needs abba and abba-look-up in PATH."""

import itertools
import json
import random
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from abba import Key, Match, StaleTable, Table

DEVICES, MODELS, SITES = ("H100", "L4 é"), ("small", "large"), ("up", "down", "head")
CLASSES = {"a": "", "b": "", "c": "wide", "d": "wide"}  # Of each variant.
JUNK = [None, True, -1, 0, 2, 1.0, 2**63 - 1, 2**63, 2**64, "", "wide", [], {}, [1], {"first": 1}]

WORKER = """
import json, sys, abba
class Engine(abba.Worker):
    def describe(self, cell): return json.loads(sys.argv[1])
    def prepare(self, cell, plan): return plan
    def decode(self, plan, request): return {"tokens": [[1]], "bits": ["0"]}
abba.serve(Engine())
"""


def seeded_ranges(rng: random.Random) -> list[dict[str, int]]:
    cuts = [1, *sorted(rng.sample(range(2, 9), 2)), 9]
    pairs = [pair for pair in itertools.pairwise(cuts) if rng.random() < 0.7]
    return [{"first": a, "last": b - 1, "tuned": rng.randrange(a, b)} for a, b in pairs]


def seeded_table(rng: random.Random) -> dict[str, Any]:
    entries, fallbacks = [], []
    for device, model, site in itertools.product(DEVICES, MODELS, SITES):
        variants = rng.choice(["ab", "cd"])
        common = {"device": device, "model": model, "site": site, "operation": "gemv"}
        common["numerics"] = CLASSES[variants[0]]
        for batch, context in itertools.product(seeded_ranges(rng), seeded_ranges(rng)):
            variant, phase = rng.choice(variants), rng.choice(["decode"] * 4 + ["prefill"])
            entries.append(
                common
                | {"variant": variant, "fingerprint": variant * 4, "shape": "8x8", "types": None}
                | {"phase": phase, "sampling": "greedy", "batch": batch, "context": context}
            )
        for variant in variants[: rng.randrange(3)]:
            fallbacks.append(common | {"variant": variant, "fingerprint": variant * 4})
    rng.shuffle(entries)
    return {"format": 1, "entries": entries, "fallbacks": fallbacks}


def seeded_query(rng: random.Random) -> dict[str, Any]:
    key = [rng.choice(DEVICES), rng.choice(MODELS), "decode", "greedy", rng.choice(SITES)]
    key += ["gemv", "8x8", ""]
    if rng.random() < 0.3:
        key[rng.randrange(len(key))] = rng.choice(["foreign", "prefill", ""])
    cell = {"batch": rng.randrange(10), "context": rng.randrange(10)}
    return {"key": key, "numerics": rng.choice(["", "wide", "narrow"]), **cell}


def damage(rng: random.Random, node: Any) -> None:
    name = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if isinstance(node[name], (dict, list)) and node[name] and rng.random() < 0.85:
        damage(rng, node[name])
    elif isinstance(node, list) and rng.random() < 0.7:
        node.append(node[name])
    elif rng.random() < 0.3:
        del node[name]
    else:
        node[name] = rng.choice(JUNK)


def python_answers(path: Path, queries: list[dict[str, Any]]) -> Any:
    try:
        table = Table.load(path)
    except ValueError as error:
        return str(error).removeprefix(f"{path}: ")
    index = {id(entry): number for number, entry in enumerate(table.entries)}
    choices = [table.look_up(Key(*q["key"]), q["batch"], q["context"]) for q in queries]
    return [
        [choice.match.value, index.get(id(choice.entry), -1), choice.takes_default(q["numerics"])]
        for choice, q in zip(choices, queries, strict=True)
    ]


class Tables(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder, self.rng = Path(folder.name), random.Random(1)

    def both_answers(self, files: list[bytes], queries: int) -> list[tuple[Any, Any]]:
        lines, ours = [], []
        for number, content in enumerate(files):
            path = self.folder / f"{number}.json"
            path.write_bytes(content)
            asked = [seeded_query(self.rng) for _ in range(queries)]
            lines.append(json.dumps({"table": str(path), "queries": asked}))
            ours.append(python_answers(path, asked))
        theirs = subprocess.check_output(["abba-look-up"], input="\n".join(lines), text=True)
        return list(zip(ours, map(json.loads, theirs.splitlines()), strict=True))

    def test_look_ups_agree(self) -> None:
        files = [json.dumps(seeded_table(self.rng)).encode() for _ in range(30)]
        kinds = set()
        for ours, theirs in self.both_answers(files, queries=200):
            self.assertEqual(ours, theirs)
            kinds |= {(match, entry >= 0, default) for match, entry, default in ours}
        self.assertEqual(len(kinds), 5)  # Exact, in range, and three ways to fall back.

    def test_damaged_tables_are_refused_in_the_same_words(self) -> None:
        tables = [seeded_table(self.rng) for _ in range(400)]
        for table in tables:
            del table["entries"][6:]
            damage(self.rng, table)
        answers = self.both_answers([json.dumps(table).encode() for table in tables], queries=5)
        for ours, theirs in answers:
            self.assertEqual(ours, theirs)
        refusals = "\n".join(ours for ours, _ in answers if isinstance(ours, str))
        for cause in ("overlap", "two numerics", "newer", "missing", "whole number", "a string"):
            self.assertIn(cause, refusals)

    def test_the_same_text_is_json(self) -> None:
        def table(extra: bytes) -> bytes:
            return b'{"format": 1, "entries": [], "extra": ' + extra + b"}"

        good = [b"\xef\xbb\xbf" + table(b"1"), table(b'/* " */ "a//b\\"/*" // c\r\n')]
        good.append(table(b"[" * 63 + b"]" * 63))
        bad = [b"", table(b"1")[:-1], table(b"NaN"), table(b'"\xff"'), table(b"1") + b"/* open"]
        bad += [table(b"[" * depth + b"]" * depth) for depth in (64, 5000)]
        for number, answers in enumerate(self.both_answers(good + bad, queries=1)):
            expected = list if number < len(good) else str
            self.assertEqual([type(answer) for answer in answers], [expected] * 2, answers)

    def seeded_description(self) -> dict[str, Any]:
        sites = []
        for name in (*SITES, "new"):
            variants = [
                {"name": v, "numerics": c, "fingerprint": v * self.rng.choice([4] * 12 + [3, 0])}
                for v, c in CLASSES.items()
                if self.rng.random() < 0.93
            ]
            site = {"name": name, "variants": variants, "operation": "gemv", "shape": "8x8"}
            sites.append(site | {"default": self.rng.choice(variants)["name"]})
        device = self.rng.choice([*DEVICES, *DEVICES, "foreign"])
        return {"workload": MODELS[0], "environment": {"device": device}, "sites": sites}

    def test_plans_are_those_of_abba_decode(self) -> None:
        path, outcomes = self.folder / "table.json", set()
        for _ in range(40):
            path.write_text(json.dumps(seeded_table(self.rng)))
            table, description = Table.load(path), self.seeded_description()
            batch, context = self.rng.randrange(1, 10), self.rng.randrange(1, 10)
            worker = shlex.join([sys.executable, "-c", WORKER, json.dumps(description)])
            options = ["--plan", str(path), "--batch", str(batch), "--context", str(context)]
            done = subprocess.run(
                ["abba", "decode", "--json", "--worker", worker, *options],
                capture_output=True,
                text=True,
            )
            try:
                ours = table.resolve(description, batch=batch, context=context)
            except StaleTable as error:
                self.assertEqual(done.returncode, 1)
                self.assertIn(str(error), " ".join(done.stderr.split()))
                lenient = table.resolve(description, batch=batch, context=context, allow_stale=True)
                self.assertIn(", ".join(lenient.stale) + " has changed", str(error))
                outcomes.add("stale")
                continue
            self.assertEqual(done.returncode, 0, done.stderr)
            theirs = json.loads(done.stdout)
            self.assertEqual((ours.plan, ours.fallbacks), (theirs["plan"], theirs["fallbacks"]))
            outcomes.add(description["environment"]["device"])
        self.assertEqual(outcomes, {"stale", "foreign", *DEVICES})

    def test_reads_the_released_format(self) -> None:
        path = Path(__file__).parents[1] / "dispatch/fixtures/table-1.json"
        table, row = Table.load(path), json.loads(path.read_text())["entries"][0]
        key = Key(*(row[name] or "" for name in Key._fields))
        choice = table.look_up(key, row["batch"]["tuned"], row["context"]["tuned"])
        assert choice.entry is not None
        self.assertEqual((choice.match, choice.entry.variant), (Match.EXACT, row["variant"]))
        self.assertEqual(choice.entry.evidence, row["evidence"])


if __name__ == "__main__":
    unittest.main()
