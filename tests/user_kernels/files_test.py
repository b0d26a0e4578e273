#!/usr/bin/env python3
"""Reading and compiling kernel files, which needs no GPU."""

import json
import re
import subprocess
from pathlib import Path

from device_test import AFFINE, SITES
from kernel_support import BUILD, HERE, QUICK_TUNE, KernelTest, main

SOURCE = HERE.parent.parent
FORMATS = SOURCE / "kernels/formats"
# Each with its header.
ENCODINGS = {
    name: header.name
    for header in sorted(FORMATS.glob("*.hpp"))
    for name in re.findall(r'kName\[\] = "(\w+)"', header.read_text())
}
COPY = """\
/* abba {
  "operation": "translate",
  "parameters": {"A": [1], "B": [true]}
} */
#include "parts/one.hpp"
void kernel(const Arguments& a) {
  for (int row = 0; row < a.rows; ++row) {
    for (int col = 0; col < a.cols; ++col) one(a, row, col);
  }
}
"""
ONE = """\
#pragma once
#include "one.hpp"
inline void one(const Arguments& a, int row, int col) {
  const int id = a.ids[row * a.ids_stride + col * a.col_stride];
  a.out[row * a.out_stride + col] = id < 0 || id >= a.v2p_size || a.v2p[id] < 0 ? 0 : a.v2p[id];
}
"""
VERIFY = ["verify", "--kernel=copy.cpp", "--context=40"]


class Files(KernelTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("copy.cpp", COPY)
        self.write("parts/one.hpp", ONE)

    def compiled(self) -> dict[Path, int]:
        return {path: path.stat().st_ino for path in (self.folder / "cache").rglob("*.so")}

    def test_the_cache_follows_all_that_is_included(self) -> None:
        report = self.report(*VERIFY)
        self.assertEqual(report["checks"][0]["variant"], "copy:A=1,B=1 at translate")
        self.assertIn("a.v2p[id] < 0", report["environment"]["kernel source: copy"])
        first = self.compiled()

        self.edit("copy.cpp", '"A": [1]', '"A": [1, -2]')
        windows = "\ufeff" + (self.folder / "copy.cpp").read_text().replace("\n", "\r\n")
        self.write("copy.cpp", windows)
        self.assertEqual(len(self.report(*VERIFY)["checks"]), 2)
        self.assertEqual(len(self.compiled()), 2)
        self.assertLess(first.items(), self.compiled().items())

        self.edit("parts/one.hpp", "? 0 :", "? 1 :")
        self.abba(*VERIFY, status=1)
        self.variables["CXX"] = "c++ -DANOTHER"
        self.abba(*VERIFY, status=1)
        self.assertEqual(len(self.compiled()), 6)

    def test_refusals_name_the_cause(self) -> None:
        for old, new, cause in [
            ("/* abba", "/* aba", "copy.cpp has no /* abba"),
            ('"parameters"', '"parameter"', "copy.cpp, line 3: parameter"),
            ('"translate"', '"translat"', "fit no site of bonsai-mini"),
            ("[1]", "[1.5]", "line 3: parameters.A[0] takes a whole number"),
            ("[1]", "[1, 1]", "repeats an earlier value"),
            ('"A"', '"PAGE_SIZE"', "one of the operation's constants"),
            ('"A"', '"A,B"', "needs a name of letters"),
            ("[true]}", '[true]}, "constraints": ["C > 1"]', "'C', which is no parameter"),
            ("[true]}", '[true]}, "constraints": ["PAGE_SIZE > A"]', "fit no site"),
            ("[true]}", '[true]}, "order": "tiles"', "reads a matrix of weights"),
            ("[true]}", '[true]}, "numerics": "{C}"', "parameters in braces"),
            ('[1], "B": [true]', f'{[*range(101)]}, "B": {[*range(100)]}', "more than 10000"),
            ("one(a, row, col);", "two(a, row, col);", "does not compile: copy.cpp:8:"),
            ("void kernel", "void kernal", "undefined reference to `kernel("),
            ("parts/one.hpp", "parts/two.hpp", "copy.cpp:5:"),
            ("void", "\0", "save it as UTF-8"),
        ]:
            with self.subTest(new=new[:40]):
                self.write("copy.cpp", COPY.replace(old, new))
                self.assertIn(cause, self.abba(*VERIFY, status=2).stderr)
        self.write("copy.cpp", COPY)
        self.edit("parts/one.hpp", "const int id", "const nit id")
        self.assertIn("parts/one.hpp:4:", self.abba(*VERIFY, status=2).stderr)

        for words, cause in [
            ("verify --kernel absent.cpp", "absent.cpp"),
            ("verify --kernel parts/one.hpp", "must end in .cu"),
            ("verify --kernel copy.cpp --kernel copy.cpp", "the name of another kernel"),
            ("verify --model bonsai-mini", "--model needs --kernel"),
            ("tune --kernel copy.cpp --worker true", "is for the built-in worker"),
            ("kernel new --site ffn_norm --output copy.cpp", "exists already"),
            ("kernel new --site norm --output new.cpp", "its sites are translate, embed"),
            ("kernel new --site ffn_norm --device cpu --output new.cu", "must end in .cpp"),
        ]:
            self.assertIn(cause, self.abba(*words.split(), status=2).stderr)
        self.assertEqual((self.folder / "copy.cpp").read_text(), COPY)

    def test_a_large_space_gets_a_short_search(self) -> None:
        # No combination compiles, and it fails before any header is parsed.
        self.write("cc", '#!/bin/sh\n[ "$1" = --version ] || { echo "error: no" >&2; exit 1; }\n')
        (self.folder / "cc").chmod(0o755)
        self.variables["CXX"] = str(self.folder / "cc")
        self.edit("copy.cpp", "[1]", str([*range(100)]))
        self.assertEqual(self.report("tune", *QUICK_TUNE, "--kernel=copy.cpp")["untried"], 53)
        everything = self.report("tune", *QUICK_TUNE, "--kernel=copy.cpp", "--all-variants")
        self.assertEqual(everything["untried"], 0)

    def test_every_encoding_has_a_right_first_kernel(self) -> None:
        self.write("config.json", json.dumps({**AFFINE, "quantization": None}))
        for encoding in ENCODINGS:
            with self.subTest(encoding=encoding):
                name = self.new("ffn_down", f"config.json:{encoding}")
                self.assertIn(f"WeightFormat = {encoding}", (self.folder / name).read_text())
                self.edit(name, '[16, 64], "THREADED": [0, 1]', '[16], "THREADED": [0]')
                self.abba("verify", "--kernel", name, "--context=1")
                (self.folder / name).unlink()

    def test_a_night(self) -> None:
        night = {"kernels": "copy.cpp", "devices": "cpu", "matrix": {"context": 40}, "budget": "3s"}
        self.write("nightly.json", json.dumps(night))
        self.abba("nightly", "nightly.json")
        runs = self.report("runs")["runs"]
        (tune,) = (run["id"] for run in runs if run["kind"] == "tune")
        self.assertIn("kernel source: copy", self.report("show", str(tune))["environment"])


class Nvrtc(KernelTest):
    """A shape's prelude is the same on both back ends, so the CPU's worker can supply it."""

    def setUp(self) -> None:
        super().setUp()
        if not (BUILD / "bin/abba-nvrtc").exists():
            self.skipTest("this build has no CUDA")

    def prelude(self, site: str, model: str) -> str:
        name = self.new(site, model, ".cpp")
        report = self.report("decode", "--kernel", name, "--plan=default", "--steps=1")
        (self.folder / name).unlink()
        build = json.loads(report["environment"][f"kernel build: my_{site}"])
        return str(next(iter(build["preludes"][site].values())))

    def compile(self, prelude: str, path: Path) -> None:
        source = path.read_text()
        for name, value in re.findall(r'"([A-Z_]+)": \[(\d+)', source):
            prelude += f"constexpr int {name} = {value};\n"
        command = [str(BUILD / "bin/abba-nvrtc"), "-std=c++20", "-arch=sm_80", f"-I{SOURCE}"]
        command += ["-o", str(self.folder / "cubin")]
        result = subprocess.run(
            command, input=prelude + source, capture_output=True, text=True, check=False
        )
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_every_new_kernel_and_the_example_compile(self) -> None:
        self.write("config.json", json.dumps(AFFINE))
        for model, sites in SITES.items():
            for site in sites:
                with self.subTest(model=model, site=site):
                    path = self.folder / self.new(site, model, ".cu")
                    self.compile(self.prelude(site, model), path)
                    path.unlink()
        toolkit = "#include <cooperative_groups.h>\n#include <cuda_bf16.h>\n"
        prelude = self.prelude("pool_write", "gemma4-mini") + toolkit
        self.compile(prelude, SOURCE / "examples/kernels/pairs.cu")

    def test_every_encoding_compiles(self) -> None:
        prelude = self.prelude("head", "bonsai-mini")
        path = self.folder / self.new("head", suffix=".cu")
        self.assertGreater(len(ENCODINGS), 15)
        for encoding, header in ENCODINGS.items():
            with self.subTest(encoding=encoding):
                text = prelude.replace("pq2_0.hpp", header)
                self.compile(text.replace("::pq2_0", f"::{encoding}"), path)


if __name__ == "__main__":
    main()
