#!/usr/bin/env python3
"""From the installed package to the production example: by the manual, and with pinned kernels."""

import json
import re

from kernel_support import BUILD, HERE, QUICK_TUNE, KernelTest, main

SOURCE = HERE.parent.parent


class Package(KernelTest):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.folder / "prefix"
        self.run_program("cmake", "--install", BUILD, "--prefix", self.prefix)
        self.programs = self.prefix / "bin"
        self.variables["PATH"] = f"{self.programs}:{self.variables['PATH']}"
        self.variables["CMAKE_GENERATOR"] = "Ninja"
        (self.folder / "examples").symlink_to(SOURCE / "examples")

    def test_the_manual(self) -> None:
        page = (SOURCE / "docs/your-kernel.md").read_text().split("\n## On a GPU")[0]
        commands = re.findall(r"^    \$ (.*)", page, re.MULTILINE)
        self.assertGreaterEqual(len(commands), 8)
        for command in commands:
            command = command.replace("/opt/abba", str(self.prefix))
            # The build under test may have uncommitted changes.
            command = command.replace("abba dispatch", "abba dispatch --allow-dirty")
            output = self.run_program("sh", "-c", command).stdout
        (tune,) = (run["id"] for run in self.report("runs")["runs"] if run["kind"] == "tune")
        self.assertIn(f"bits {self.report('show', str(tune))['bits']}", output)

    def test_kernels_go_through_a_table_into_production(self) -> None:
        # DeltaNet has two shapes: with its gated norm, and without.
        kernels = [f"--kernel={self.new(site)}" for site in ["ffn_norm", "delta_net"]]
        self.edit("my_ffn_norm.cpp", "// One value of h.", '// "é" ; @x@ ${y} [ \\ ]]\n//')
        pins = {
            "ffn_norm": "my_ffn_norm:LANES=32,THREADED=1",
            "delta_net": "my_delta_net:PANEL=8,THREADED=0",
        }
        options = [f"--pin={site}={variant}" for site, variant in pins.items()]
        tuned = self.report("tune", *QUICK_TUNE, *kernels, *options)
        self.assertFalse(tuned["bit_exact"])
        self.abba("dispatch", "--allow-dirty", "--output=table.json")
        self.abba("dispatch", "check", "table.json", *kernels)
        self.edit("my_ffn_norm.cpp", "squares += lane", "squares = lane + squares")
        self.abba("dispatch", "check", "table.json", *kernels, status=1)

        # The table alone has the sources.
        for path in self.folder.glob("my_*.cpp"):
            path.unlink()
        configure = ["cmake", "-S", "examples/production", "-B", "out"]
        configure += [
            f"-DABBA_TABLE={self.folder}/table.json",
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
        ]
        self.run_program(*configure)
        self.run_program("cmake", "--build", "out", "--target", "serve")
        served = self.run_program("out/serve", "cpu", "bonsai-mini", "1", "40", "4").stdout
        self.assertIn(f"bits {tuned['bits']}", served)
        for site, variant in pins.items():
            self.assertIn(f"site {site} {variant}", served)
        self.assertNotIn("nvrtc", self.run_program("ldd", "out/serve").stdout)

        table = json.loads((self.folder / "table.json").read_text())
        table["kernels"][0]["variant"] = 'x", exit(1), "'
        self.write("table.json", json.dumps(table))
        refusal = self.abba("dispatch", "--from=table.json", "--format=header", status=2)
        self.assertIn("for a name", refusal.stderr)


if __name__ == "__main__":
    main()
