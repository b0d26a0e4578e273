#!/usr/bin/env python3
"""Every operation's first kernel, and every kind of bad one, on one back end."""

import json
import re

from kernel_support import HERE, ON_GPU, QUICK_TUNE, SUFFIX, KernelTest, main

# Affine weights, a 16-bit residual, and a bias on Q, K and V.
AFFINE = {
    "model_type": "qwen2",
    "num_hidden_layers": 1,
    "vocab_size": 512,
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "quantization": {"bits": 4, "group_size": 64},
}
# For each operation of a model, a site that has it.
SITES = {
    "bonsai-mini": [
        "translate",
        "embed",
        "input_norm",
        "delta_net",
        "delta_norm",
        "ffn_norm",
        "ffn_gate_up",
        "pool_write",
        "attention",
        "sample",
    ],
    "gemma4-mini": ["local_attention", "pool_write", "mixer_norm", "head"],
    "qwen3-moe-mini": ["attention_out", "route", "expert_gate_up", "expert_down"],
    "config.json": ["pool_write", "ffn_norm", "ffn_gate_up"],
}

# By faulty.inc's FAULT: a tune's status, and how the fault is named.
FAULTS = {
    1: ("wrong", r"y: .*element \d+ is \S+, not"),
    2: ("wrong", r"y: .*element 3 is -?nan"),
    3: ("wrong", r"y: a stray write, 0 bytes after its end"),
    4: ("wrong", r"depends on the batch.*other bits"),
    5: ("timed-out", r"did not answer 'verify'"),
    6: ("wrong", r"x: a write to an input"),
    7: ("wrong", r"keep a result from an earlier call"),
    8: ("wrong", r"element 511 was not written"),
    9: ("wrong", r"works outside the timed stream"),
    10: ("wrong", r"keeps a result from an earlier call: its static variables"),
    11: ("wrong", r"keep a result from an earlier call"),
    12: ("failed", r"does not compile: faulty\.(cpp:25|cu\(25\))"),
    13: ("failed", r"cannot be launched") if ON_GPU else ("crashed", r"signal|SIGABRT|Abort"),
}


class NewKernels(KernelTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("config.json", json.dumps(AFFINE))

    def verify_and_tune(self, model: str) -> None:
        sites = SITES[model]
        kernels = [f"--kernel={self.new(site, model)}" for site in sites]
        checks = self.report("verify", "--context=40", *kernels)["checks"]
        self.assertEqual([check["passed"] for check in checks], [True] * 4 * len(sites))

        split = ["--pin=delta_fusion=split"] if "delta_norm" in sites else []
        trials = self.report("tune", *QUICK_TUNE, *kernels, *split)["trials"]
        tried = [trial for trial in trials if trial["variant"].startswith("my_")]
        self.assertCountEqual([trial["site"] for trial in tried], 4 * sites)
        for trial in tried:
            self.assertIsNotNone(trial["speedup"], trial)
            self.assertNotIn(trial["status"], ["wrong", "changes-bits", "failed"], trial)

    def test_ternary_hybrid(self) -> None:
        self.verify_and_tune("bonsai-mini")

    def test_dense_with_windows(self) -> None:
        self.verify_and_tune("gemma4-mini")

    def test_experts(self) -> None:
        self.verify_and_tune("qwen3-moe-mini")

    def test_affine(self) -> None:
        self.verify_and_tune("config.json")

    def test_those_sites_have_every_operation(self) -> None:
        device = "--device=cuda:0" if ON_GPU else "--device=cpu"
        covered, listed = set(), set()
        for model, sites in SITES.items():
            rows = self.report("kernel", "list", device, "--model", model, "--context=40")["sites"]
            self.assertAlmostEqual(sum(row["share"] or 0 for row in rows), 1)
            listed |= {row["operation"] for row in rows}
            covered |= {row["operation"] for row in rows if row["site"] in sites}
        self.assertEqual(covered, listed)

    def test_other_cells_and_commands(self) -> None:
        sample, attention = self.new("sample"), self.new("attention")
        self.abba("verify", "--kernel", sample, "--sampling=seeded", "--batch=3", "--context=40")
        self.abba("verify", "--kernel", attention, "--phase=prefill", "--context=20")

        cell = ["--kernel", sample, "--context=40"]
        mine = self.report("decode", *cell)
        self.assertRegex(mine["plan"]["sample"], "^my_sample:")
        self.assertEqual(mine["bits"], self.report("decode", *cell, "--plan=default")["bits"])
        self.assertTrue(self.report("compare", *cell, "--threshold=90%")["bit_exact"])
        kernels = self.report("profile", *cell)["kernels"]
        (kernel,) = (kernel for kernel in kernels if kernel["site"] == "sample")
        self.assertEqual(kernel["variant"], mine["plan"]["sample"])
        self.assertEqual(kernel["theoretical_occupancy"] is not None, ON_GPU)
        rows = self.report("bench", *cell, "--benchmark_min_time=0.001")["benchmarks"]
        self.assertEqual(sum("/sample/my_sample:" in row["name"] for row in rows), 4)
        self.assertEqual([row for row in rows if row["error"] or "/sample/" not in row["name"]], [])


class BadKernels(KernelTest):
    def setUp(self) -> None:
        super().setUp()
        name = self.write(f"faulty{SUFFIX}", (HERE / "faulty.inc").read_text())
        self.options = ["--kernel", name, "--timeout=3s"]

    def test_a_tune_names_each_fault_and_chooses_none(self) -> None:
        report = self.report("tune", *QUICK_TUNE, *self.options)
        trials = {trial["variant"]: trial for trial in report["trials"]}
        for fault, (status, words) in FAULTS.items():
            with self.subTest(fault=fault):
                trial = trials[f"faulty:FAULT={fault}"]
                self.assertEqual(trial["status"], status, trial)
                self.assertRegex(trial["reason"], words)
                self.assertIsNone(trial["speedup"])
                self.assertNotIn(trial["variant"], report["plan"].values())
        self.assertIsNotNone(trials["faulty:FAULT=0"]["speedup"])

    def test_verify_names_each_fault(self) -> None:
        result = self.abba("verify", *self.options, "--context=40", "--json", status=1)
        failures = {c["variant"]: c["failure"] for c in json.loads(result.stdout)["checks"]}
        failures |= dict(re.findall(r"passing over (\S+ at \w+): (.*)", result.stderr))
        self.assertIsNone(failures["faulty:FAULT=0 at input_norm"])
        for fault, (_, words) in FAULTS.items():
            self.assertRegex(failures[f"faulty:FAULT={fault} at input_norm"], words)

    def test_a_write_to_large_weights(self) -> None:
        name = self.new("head", "gemma4-mini")
        self.edit(name, "float y = HAS_GATE", "*(char*)a.weights.data = 1;\nfloat y = HAS_GATE")
        for check in self.report("verify", "--kernel", name, "--context=40", status=1)["checks"]:
            self.assertIn("weights:", check["failure"])
            self.assertIn("a write to an input", check["failure"])

    def test_a_class_that_it_does_not_belong_to(self) -> None:
        name = self.new("ffn_down")
        self.edit(name, '"my_ffn_down"', '"tensor"' if ON_GPU else '"simd"')
        for check in self.report("verify", "--kernel", name, "--context=40", status=1)["checks"]:
            self.assertRegex(check["failure"], r"other bits than from (tensor|full)")


if __name__ == "__main__":
    main()
