#!/usr/bin/python3
"""The build's scripts, with pretend cards and compilers."""

import json
import os
import shutil
import unittest

from machine import ROOT, MachineTest

NVCC = shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
BULK_COPY = """
#include "kernels/common/bulk_copy.cuh"
__global__ void fetch(const char* from) {
  __shared__ uint64_t to[16];
  abba::cuda::bulk_copy(to + 2, from, 16, to);
}
"""
CLUSTER_COPY = """
__global__ void fetch(const char* from, unsigned to) {
#if __CUDA_ARCH__ >= 900
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1], 16, [%0];" ::"r"(to), "l"(from));
#endif
}
"""
TOO_MANY_FOR_SM_86 = "__global__ void __launch_bounds__(1024, 2) fill(int* to) { *to = 1; }"


class Build(MachineTest):
    def build_with(self, *cards: str) -> str:
        self.pretend("nvidia-smi", "\n".join(f"echo '{card}'" for card in cards))
        self.pretend("nvcc", r"printf 'sm_%s\n' 75 80 86 89 90")
        self.pretend("cmake", 'echo "$*"')
        return self.shell(f"'{ROOT}/scripts/build' programs")

    def test_old_cards_are_left_out_by_name(self) -> None:
        said = self.build_with("Tesla T4, 7.5", "H100, 9.0", "RTX 3090, 8.6", "H100, 9.0")
        self.assertIn("ARCHITECTURES=86;90\n", said)
        self.assertIn("leaving out the Tesla T4 (sm_75)", said)
        self.assertIn("ARCHITECTURES=90\n", self.build_with("GTX 1080, 6.1", "Lost, [N/A]"))

    def test_a_card_that_nvcc_does_not_know_gets_ptx(self) -> None:
        said = self.build_with("RTX 5090, 12.0")
        self.assertIn("ARCHITECTURES=80-virtual\n", said)
        self.assertIn("does not know the RTX 5090", said)

    def test_cuda_needs_the_range_profiler(self) -> None:
        self.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.22)\nproject(sample NONE)\n"
            'macro(enable_language)\n  message(FATAL_ERROR "accepted")\nendmacro()\n'
            f'include("{ROOT}/cmake/Toolchain.cmake")\n',
        )
        for version, accepted in ("12.6.20", 0), ("12.6.68", 0), ("12.6.77", 1), ("12.8.61", 1):
            self.pretend(
                "nvcc", f"echo 'Cuda compilation tools, release {version[:4]}, V{version}'"
            )
            said = self.shell(
                f"cmake -B {version} -DABBA_CUDA=ON -DCMAKE_CUDA_COMPILER=$PWD/bin/nvcc", accepted
            )
            self.assertIn("accepted" if accepted else f"CPU-only build (nvcc {version} is", said)

    @unittest.skipUnless(NVCC, "needs nvcc")
    def test_other_gpus_are_checked_for_calls_into_the_driver_and_for_limits(self) -> None:
        if "sm_120" not in self.shell(f"'{NVCC}' --list-gpu-code"):
            self.skipTest("needs CUDA 12.8")
        sources = {"ours.cu": BULK_COPY, "cluster.cu": CLUSTER_COPY, "wide.cu": TOO_MANY_FOR_SM_86}
        commands = []
        for name, text in sources.items():
            self.write(name, text)
            command = f"'{NVCC}' -std=c++20 '-I{ROOT}' -c {name}"
            file = str(self.folder / name)
            commands.append({"directory": str(self.folder), "command": command, "file": file})
        self.write("compile_commands.json", json.dumps(commands))
        said = self.shell(f"'{ROOT}/scripts/check-other-gpus' .", status=1)
        self.assertIn("cluster.cu calls __cuda_syscall", said)
        self.assertIn("wide.cu does not compile for sm_80,sm_86", said)
        self.assertIn("5 compilations", said)
        self.assertNotIn("ours.cu", said)


if __name__ == "__main__":
    unittest.main()
