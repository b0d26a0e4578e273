"""A worker made from a function that runs one step and returns its logits."""

from __future__ import annotations

import ctypes
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import abba_worker
import torch
import triton
from abba_worker import Cell, Failure, Plan, Reply
from triton.errors import TritonError

from abba.triton.launch import device_name, intercept, is_interpreted
from abba.triton.logits import (
    PoisonedAllocations,
    bits,
    default_tolerance,
    is_finite,
    relative_error,
)
from abba.triton.sites import Sites

_TIMED_STEPS = 4  # In a run on a GPU.
_PLAIN_CELL = {"phase": "decode", "batch": 1, "context": 512, "sampling": "greedy"}


def _environment() -> dict[str, str]:
    environment = {
        "device": device_name(),
        "compiler": f"triton {triton.__version__}, torch {torch.__version__}",
    }
    if is_interpreted():
        return environment
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
    driver = f"{version.value // 1000}.{version.value % 1000 // 10}"
    return environment | {"device_id": f"GPU-{gpu.uuid}", "driver": driver}


@dataclass
class _Instance:
    plan: Plan
    logits: torch.Tensor
    graph: torch.cuda.CUDAGraph | None = None


@dataclass
class StepWorker(abba_worker.Worker):
    """What serve() runs. Derive from it to add to the protocol's replies."""

    step: Callable[[], torch.Tensor]
    model: str
    set_up: Callable[[Cell], object] | None = None
    reset: Callable[[], object] | None = None
    reference: Callable[[], torch.Tensor] | None = None
    tolerance: float | None = None
    graph: bool = True
    seeded: bool = False

    def describe(self, cell: Cell) -> Reply:
        self._set_up(cell)
        self._sites = Sites()
        intercept(self._sites.discover)
        # Triton's timing runs can spoil the first step, which may also launch kernels only once.
        self._call_step()
        self._sites.take_launched()
        logits = self._call_step().clone()
        sites = self._sites.take_launched()
        if not sites:
            raise ValueError(
                "the step launched no @triton.autotune kernel with several configurations. "
                "Those inside torch.compile or a graph of your own cannot be seen"
            )
        self._expected = self._reference_for(logits)
        types = {logits.dtype}.union(*(site.float_types for site in sites))
        self._tolerance = self.tolerance or default_tolerance(types)
        rows = logits.numel() // logits.shape[-1]
        self._tokens = cell["batch"] * cell["context"] if cell["phase"] == "prefill" else rows
        intercept(self._sites.follow_plan)
        self._sites.plan = {site.name: site.default for site in sites}
        self._require_repeatable(logits)
        return {
            "workload": self.model,
            "seeded": self.seeded,
            "environment": _environment(),
            "sites": [site.describe() for site in sites],
        }

    def _set_up(self, cell: Cell) -> None:
        if self.tolerance is not None and not 0 < self.tolerance < math.inf:
            raise ValueError(f"the tolerance must be above 0, not {self.tolerance}")
        if self.set_up is not None:
            self.set_up(cell)
        elif any(cell[key] != value for key, value in _PLAIN_CELL.items()):
            raise ValueError("to tune at another phase, batch, context or sampling, give `set_up`")
        if not is_interpreted():
            # A graph cannot be captured on the default stream.
            torch.cuda.synchronize()
            torch.cuda.set_stream(torch.cuda.Stream())

    def _reference_for(self, logits: torch.Tensor) -> torch.Tensor:
        if self.reference is None:
            return logits
        self._reset()
        expected = self.reference().detach().to(logits.device, copy=True)
        if expected.shape != logits.shape:
            shapes = f"{tuple(expected.shape)}, and the step's {tuple(logits.shape)}"
            raise ValueError(f"the reference's logits have the shape {shapes}")
        return expected

    def _require_repeatable(self, logits: torch.Tensor) -> None:
        """Atomic sums may differ in their last bits, which is for --bits to judge."""
        with PoisonedAllocations():
            poisoned = self._call_step()
        if not is_finite(poisoned, logits):
            raise ValueError(
                "with Triton's own choices, the logits are not finite, or depend on memory that "
                f"nothing wrote. Does each tile cover its output? It chose {self._sites.plan}"
            )
        if relative_error(poisoned, logits) > self._tolerance:
            raise ValueError("the step gives other logits each time; `reset` can restore its state")

    def _reset(self) -> None:
        if self.reset is not None:
            self.reset()

    def _call_step(self) -> torch.Tensor:
        self._reset()
        logits: Any = self.step()
        if not isinstance(logits, torch.Tensor):
            raise ValueError(f"the step must return a tensor, not a {type(logits).__name__}")
        if not logits.is_floating_point() or logits.dim() == 0 or logits.numel() == 0:
            raise ValueError(f"the step must return logits, not {logits.dtype} of {logits.shape}")
        return logits.detach()

    def prepare(self, cell: Cell, plan: Plan) -> _Instance:
        self._sites.plan = plan
        try:
            instance = _Instance(plan, self._call_step())  # Compiles, which a capture cannot.
        except TritonError as error:
            raise Failure("invalid-plan", f"{type(error).__name__}: {error}") from error
        if self.graph and not is_interpreted():
            self._reset()
            torch.cuda.synchronize()  # A kernel's fault is not to be taken for the capture's.
            instance.graph = torch.cuda.CUDAGraph()
            try:
                with torch.cuda.graph(instance.graph, stream=torch.cuda.current_stream()):
                    instance.logits = self.step().detach()
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                cause = str(error.__context__ or error).partition("\n")[0]
                why = f"the step cannot be captured in a CUDA graph, so give graph=False: {cause}"
                raise Failure("fatal", why) from error
        return instance

    def _launch(self, instance: _Instance) -> None:
        if instance.graph is not None:
            instance.graph.replay()
        else:
            self._sites.plan = instance.plan
            instance.logits = self.step().detach()

    def run(self, instance: _Instance) -> Reply:
        self._reset()
        if is_interpreted():
            started = time.perf_counter()
            self._launch(instance)
            return {"seconds": time.perf_counter() - started, "tokens": self._tokens}
        # An untimed step keeps the GPU busy while the first timed one is being launched.
        self._launch(instance)
        spans = []
        for _ in range(_TIMED_STEPS):
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            self._reset()
            start.record()
            self._launch(instance)
            end.record()
            spans.append((start, end))
        torch.cuda.synchronize()
        milliseconds = sum(start.elapsed_time(end) for start, end in spans)
        return {"seconds": milliseconds / 1000, "tokens": _TIMED_STEPS * self._tokens}

    def verify(self, instance: _Instance) -> Reply:
        self._reset()
        self._launch(instance)
        logits = instance.logits.clone()
        self._sites.plan = instance.plan
        with PoisonedAllocations():
            both = logits, self._call_step()
        error = max(relative_error(each, self._expected) for each in both)
        return {
            "bits": bits(logits),
            "token_hash": bits(logits.argmax(-1)),
            "finite": all(is_finite(each, self._expected) for each in both),
            "tolerance_used": error / self._tolerance,
        }


def serve(
    step: Callable[[], torch.Tensor],
    model: str,
    *,
    set_up: Callable[[Cell], object] | None = None,
    reset: Callable[[], object] | None = None,
    reference: Callable[[], torch.Tensor] | None = None,
    tolerance: float | None = None,
    graph: bool = True,
    seeded: bool = False,
) -> None:
    """Answers `abba tune --worker` until it ends. `step` runs one step and returns its logits.

    model: the name under which results and tables are filed.
    set_up: called first, with the cell's batch, context and so on.
    reset: called before each step, untimed, to restore the state that a step changes.
    reference: returns the logits to compare with; by default, those of Triton's choices.
    tolerance: the error allowed, as a share of a row's largest logit; by default, by the types.
    graph: whether to time the step as a CUDA graph.
    seeded: whether the weights are random.
    """
    abba_worker.serve(StepWorker(step, model, set_up, reset, reference, tolerance, graph, seeded))
