#!/usr/bin/env python3
"""abba.triton, on a GPU if there is one, and else in Triton's interpreter. Needs abba in PATH."""

import importlib.util
import json
import math
import os
import re
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from typing import Any

SKIPPED = 77
REQUIRE_GPU = os.environ.get("ABBA_REQUIRE_GPU") == "1"
if not all(map(importlib.util.find_spec, ("numpy", "torch", "triton"))):
    print("skipped: python3 lacks numpy, torch or triton")
    sys.exit(1 if REQUIRE_GPU else SKIPPED)

import torch  # noqa: E402

ON_GPU = REQUIRE_GPU or torch.cuda.is_available()
os.environ["TRITON_INTERPRET"] = "0" if ON_GPU else "1"

import abba.triton  # noqa: E402
from abba import Failure, StaleTable, Table  # noqa: E402
from abba.triton.launch import intercept  # noqa: E402

HERE = Path(__file__).resolve().parent
CELL = {"phase": "decode", "batch": 1, "context": 512, "sampling": "greedy"}
Edit = tuple[str, str]


def defaults(description: dict[str, Any]) -> dict[str, str]:
    return {site["name"]: site["default"] for site in description["sites"]}


def table_of(description: dict[str, Any], *plans: dict[str, str]) -> dict[str, Any]:
    """With the first plan at batch 1, the second at batch 2, and so on."""
    entries = []
    for batch, plan in enumerate(plans, 1):
        for site in description["sites"]:
            name = (defaults(description) | plan)[site["name"]]
            fingerprint = next(v["fingerprint"] for v in site["variants"] if v["name"] == name)
            entries.append(
                {part: site[part] for part in ("operation", "shape", "types")}
                | {"device": description["environment"]["device"], "model": "m"}
                | {"site": site["name"], "variant": name, "fingerprint": fingerprint}
                | {"phase": "decode", "sampling": "greedy"}
                | {"batch": dict.fromkeys(("first", "last", "tuned"), batch)}
                | {"context": dict.fromkeys(("first", "last", "tuned"), 512)}
            )
    return {"format": 1, "entries": entries}


def block(size: int) -> str:
    return f"BLOCK={size},warps=4"


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(intercept, None)
        self.folder = Path(folder.name)
        os.environ["XDG_CACHE_HOME"] = folder.name

    def load(self, *edits: Edit) -> Any:
        """The program as a new process would have it."""
        source = (HERE / "triton_program.py").read_text()
        for old, new in edits:
            self.assertIn(old, source)
            source = source.replace(old, new)
        path = Path(tempfile.mkdtemp(dir=self.folder)) / "program.py"
        path.write_text(source)
        spec = importlib.util.spec_from_file_location("program", path)
        assert spec is not None and spec.loader is not None
        program = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(program)
        return program

    def describe(self, step: Any, **options: Any) -> dict[str, Any]:
        self.worker = abba.triton.StepWorker(step, "m", **options)
        self.description = self.worker.describe(CELL)
        return self.description

    def verify(self, changes: dict[str, str]) -> dict[str, Any]:
        return self.worker.verify(self.worker.prepare(CELL, defaults(self.description) | changes))


class Tuning(Case):
    def test_sites_are_kernels_and_keys_and_default_to_tritons_choice(self) -> None:
        description = self.describe(self.load().step)
        self.assertEqual(
            defaults(description),
            {"scale:32": block(32), "increment": block(8)}
            | {"add_halves": block(8), "scale:16": block(16)},
        )
        pruned = description["sites"][3]
        self.assertEqual([variant["name"] for variant in pruned["variants"]], [block(8), block(16)])
        self.assertEqual(pruned["variants"][0]["parameters"]["BLOCK"], 8)
        signature = pruned["operation"], pruned["shape"], pruned["types"]
        self.assertEqual(signature, ("program.scale", "n=16", "float32,float32"))

    def test_the_baseline_is_the_same_in_the_next_process(self) -> None:
        first = self.describe(self.load().step)
        fickle = self.load(("1 / len(timed)", "len(timed)"))
        self.assertEqual(self.describe(fickle.step), first)
        self.assertEqual(fickle.timed, [])

    def test_every_variant_runs_with_its_hooks_and_heuristics(self) -> None:
        program = self.load()
        for site in self.describe(program.step)["sites"]:
            for variant in site["variants"]:
                verified = self.verify({site["name"]: variant["name"]})
                self.assertEqual(verified["bits"], abba.triton.bits(program.EXPECTED))
                self.assertEqual((verified["finite"], verified["tolerance_used"]), (True, 0))
        self.verify({"scale:32": block(16), "scale:16": block(8)})
        self.assertEqual(program.blocks[-2:], [16, 8])

    def test_one_kernel_at_two_types_is_two_sites(self) -> None:
        program = self.load()
        sites = self.describe(lambda: program.scaled(program.scaled(program.X).half()))["sites"]
        self.assertEqual([site["name"] for site in sites], ["scale:32", "scale:32:2"])

    def test_tolerance_tells_a_rounding_from_an_error(self) -> None:
        for error, low, high in ((1e-3, 0.01, 1), (1, 10, math.inf)):
            program = self.load(("+ at) + 1)", f"+ at) + 1 + (BLOCK == 4) * {error})"))
            self.describe(program.step)
            self.assertTrue(low < self.verify({"increment": block(4)})["tolerance_used"] < high)
        self.describe(program.step, tolerance=0.5)
        self.assertLess(self.verify({"increment": block(4)})["tolerance_used"], 1)

    def test_a_reference_judges_the_baseline_too(self) -> None:
        program = self.load()
        self.describe(program.step, reference=lambda: program.EXPECTED.double() + 1)
        self.assertGreater(self.verify({})["tolerance_used"], 1)

    def test_masked_tokens_neither_fail_nor_hide_an_error(self) -> None:
        program = self.load(("+ at) + 1)", "+ at) + 1 + (BLOCK == 4))"))
        for mask in (-math.inf, torch.finfo(torch.float32).min):
            self.describe(lambda m=mask: program.step().masked_fill(program.X[:16] == 3, m))
            self.assertTrue(self.verify({})["finite"])
            self.assertGreater(self.verify({"increment": block(4)})["tolerance_used"], 1)

    def test_a_tile_that_misses_part_of_its_output_is_caught(self) -> None:
        store = "times(tl.load(x + at)))"
        self.describe(self.load((store, store[:-1] + ", (BLOCK != 8) | (at > 0))")).step)
        self.assertFalse(self.verify({"scale:32": block(8)})["finite"])
        program = self.load((store, store[:-1] + ", (BLOCK != 32) | (at > 0))"))
        with self.assertRaisesRegex(ValueError, "memory that nothing wrote"):
            self.describe(program.step)

    def test_a_variant_that_does_not_compile_is_refused(self) -> None:
        program = self.load(("assert(EVEN)", "assert(BLOCK > 8)"), ("    call()\n", ""))
        self.describe(program.step)
        with self.assertRaises(Failure) as raised:
            self.verify({"scale:32": block(8)})
        self.assertEqual(raised.exception.kind, "invalid-plan")
        self.assertEqual(self.verify({})["bits"], abba.triton.bits(program.EXPECTED))

    def test_a_step_with_state_needs_reset(self) -> None:
        program = self.load()
        state = program.X.clone()

        def step() -> Any:
            return program.scaled(state.add_(1))

        with self.assertRaisesRegex(ValueError, "`reset` can restore"):
            self.describe(step)
        for graph in (True, False):
            self.describe(step, reset=lambda: state.copy_(program.X), graph=graph)
            instance = self.worker.prepare(CELL, defaults(self.description))
            self.assertEqual(instance.graph is not None, graph and ON_GPU)
            self.assertGreater(self.worker.run(instance)["seconds"], 0)
            bits = self.worker.verify(instance)["bits"]
            self.assertEqual(bits, abba.triton.bits(2 * program.X + 2))

    def test_bad_steps_are_refused_by_cause(self) -> None:
        program = self.load()
        sizes = iter([32, 32, 16])
        for step, options, cause in (
            (lambda: program.X, {}, "launched no @triton.autotune"),
            (lambda: (program.step(),), {}, "not a tuple"),
            (lambda: program.step().argmax(), {}, "must return logits"),
            (lambda: program.scaled(program.X[: next(sizes)]), {}, "launched scale:16"),
            (program.step, {"tolerance": 0}, "above 0"),
            (program.step, {"reference": lambda: program.X}, r"shape \(32,\)"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                self.describe(step, **options)

    def test_another_cell_needs_set_up(self) -> None:
        step, cell, cells = self.load().step, CELL | {"batch": 8}, list[Any]()
        with self.assertRaisesRegex(ValueError, "give `set_up`"):
            abba.triton.StepWorker(step, "m").describe(cell)
        abba.triton.StepWorker(step, "m", set_up=cells.append).describe(cell)
        self.assertEqual(cells, [cell])

    @unittest.skipUnless(ON_GPU, "needs a GPU")
    def test_a_step_that_cannot_be_captured_says_so(self) -> None:
        script = self.folder / "waits.py"  # A failed capture spoils its process.
        script.write_text(
            f"import sys; sys.path.append({str(HERE)!r}); import abba.triton, triton_program\n"
            "abba.triton.serve(lambda: triton_program.step().cpu(), 'm')"
        )
        command = ["abba", "tune", "--worker", f"'{sys.executable}' waits.py"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertIn("graph=False", done.stderr)


class Production(Case):
    def setUp(self) -> None:
        super().setUp()
        self.describe(self.load().step)
        self.document = table_of(self.description, {"scale:32": block(8)}, {"scale:32": block(16)})
        self.table = Table(self.document)

    def test_a_table_replaces_all_timing(self) -> None:
        for batch, size in ((1, 8), (2, 16), (3, 8)):
            program, applied = self.load(), abba.triton.apply(self.table, batch=batch)
            self.assertTrue(program.step().equal(program.EXPECTED))
            self.assertEqual((program.timed, program.blocks), ([], [size, 16]))
            self.assertEqual(applied.plan, defaults(self.description) | {"scale:32": block(size)})
        applied.remove()
        program.step()
        self.assertEqual(program.blocks[2:], [32, 16])

    def test_an_untuned_key_is_left_to_triton(self) -> None:
        program, applied = self.load(), abba.triton.apply(self.table)
        with self.assertWarnsRegex(abba.triton.TableWarning, "no entry for scale:64"):
            self.assertEqual(program.scaled(program.X.repeat(2)).sum(), 4 * program.X.sum())
        self.assertEqual((applied.fallbacks, len(program.timed)), (["scale:64"], 3))

    def test_another_devices_table_is_left_to_triton(self) -> None:
        for entry in self.document["entries"]:
            entry["device"] = "another card"
        program, applied = self.load(), abba.triton.apply(Table(self.document))
        with self.assertWarnsRegex(abba.triton.TableWarning, "no entry for m on"):
            self.assertTrue(program.step().equal(program.EXPECTED))
        self.assertEqual((applied.plan, program.blocks), ({}, [32, 16]))

    def test_a_pruned_variant_is_not_run(self) -> None:
        program = self.load(('if c.kwargs["BLOCK"] <=', 'if 8 < c.kwargs["BLOCK"] <='))
        abba.triton.apply(self.table)
        with self.assertWarnsRegex(abba.triton.TableWarning, "pruned here"):
            program.step()
        self.assertEqual(program.blocks, [32, 16])

    def test_a_change_of_code_makes_it_stale(self) -> None:
        for edit in (
            ("times(tl.load(x + at))", "times(0 + tl.load(x + at))"),
            ("value * FACTOR", "FACTOR * value"),
            ("tl.constexpr(2)", "tl.constexpr(3)"),
            ('arguments["BLOCK"] == 0', 'arguments["BLOCK"] < 1'),
            (".zero_()", ".fill_(0)"),
            ("configs(8, 16, 32)", "configs(16, 32)"),
        ):
            abba.triton.apply(self.table)
            with self.subTest(edit), self.assertRaisesRegex(StaleTable, "tune again"):
                self.load(edit).step()
        applied = abba.triton.apply(self.table, allow_stale=True)
        with self.assertWarnsRegex(abba.triton.TableWarning, "stale"):
            self.load(edit).step()
        self.assertEqual(applied.fallbacks, ["scale:32"])

    def test_comments_and_more_configurations_do_not(self) -> None:
        program = self.load(
            ("import os\n", "import os\n\n\n"),
            ("    return value", "    # Twice.\n    return value"),
            ("configs(8, 16, 32)", "configs(4, 8, 16, 32)"),
        )
        abba.triton.apply(self.table)
        with warnings.catch_warnings():
            warnings.simplefilter("error", abba.triton.TableWarning)
            program.step()
        self.assertEqual((program.timed, program.blocks), ([], [8, 16]))

    def test_the_model_must_be_clear(self) -> None:
        self.document["entries"][0]["model"] = "other"
        for model in (None, "misspelt"):
            with self.assertRaisesRegex(ValueError, r"\['m', 'other'\]"):
                abba.triton.apply(Table(self.document), model)


class Manual(Case):
    def test_the_example_reaches_production_with_the_tunes_bits(self) -> None:
        root = HERE.parents[1]
        (self.folder / "examples").symlink_to(root / "examples")
        page = (root / "docs/triton.md").read_text()
        for command in re.findall(r"^    \$ ((?:abba|python3) .*)", page, re.M):
            shorter = command.replace("--budget 30s", "--budget 5s")
            said = subprocess.check_output(shorter, shell=True, cwd=self.folder, text=True)
        entries = json.loads((self.folder / "table.json").read_text())["entries"]
        self.assertEqual(len({entry["operation"] for entry in entries}), 4)
        self.assertIn(entries[0]["evidence"]["bits"], said)
        self.assertIn((root / "examples/decoder/tune_decoder.py").read_text(), page)
        check = "abba dispatch check table.json --worker 'python3 examples/decoder/tune_decoder.py'"
        subprocess.check_output(check, shell=True, cwd=self.folder)


if __name__ == "__main__":
    unittest.main()
