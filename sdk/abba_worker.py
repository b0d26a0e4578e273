"""The worker protocol, version 1 (docs/protocol.md). An engine derives from Worker and calls
serve(). This module needs only the standard library."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import sys
import traceback
from collections.abc import Iterable
from typing import Any

PROTOCOL = 1
# The named plan that holds the old default of a worker whose default has changed numerics class.
FORMER_DEFAULT = "former-default"

Cell = dict[str, Any]
Plan = dict[str, str]  # Site to variant.
Reply = dict[str, Any]

_DEFAULT_CELL = {"phase": "decode", "batch": 1, "context": 512, "sampling": "greedy"}


class Failure(Exception):
    """A refusal of a kind that docs/protocol.md lists, such as "invalid-plan"."""

    def __init__(self, kind: str, why: str) -> None:
        super().__init__(why)
        self.kind = kind


def _unsupported(op: str) -> Failure:
    return Failure("unsupported", f"this worker does not serve '{op}'")


class Worker:
    """Methods fail by raising. A ValueError is reported as invalid-input, a MemoryError or
    PyTorch's as out-of-memory, a Failure by its kind, and anything else as fatal."""

    def describe(self, cell: Cell) -> Reply:
        """Returns "workload", "environment" with its "device", and "sites"."""
        raise _unsupported("describe")

    def prepare(self, cell: Cell, plan: Plan) -> Any:
        """Returns a fresh instance, which can be any object. The plan names every site."""
        raise _unsupported("prepare")

    def run(self, instance: Any) -> float | Reply:
        """Does the same work from the same state each time. Returns its seconds, or the reply."""
        raise _unsupported("run")

    def release(self, instance: Any) -> None:
        """Called before the instance is dropped."""

    def effective_plan(self, instance: Any) -> Plan | None:
        """The plan without the sites that a fusion made idle."""
        return None

    def verify(self, instance: Any) -> str | Reply:
        """Returns the digest() of a fixed decode's logits, or the reply."""
        raise _unsupported("verify")

    def profile(self, instance: Any) -> list[Reply]:
        """A record for each kernel. One that serves several sites lists them as `sites`."""
        raise _unsupported("profile")

    def isolate(self, instance: Any, site: str, variant: str) -> float:
        """The seconds of a step's calls at one site, run back to back with nothing else."""
        raise _unsupported("isolate")

    def decode(self, instance: Any, request: Reply) -> Reply:
        raise _unsupported("decode")

    def check(self) -> Reply:
        raise _unsupported("check")


def site(name: str, variants: Iterable[str | Reply], default: str = "", **fields: Any) -> Reply:
    """One of describe()'s sites. The default is the first variant, unless it is named.
    A tune searches a variant with "skipped_by_default": True only under --all-variants."""
    listed = [{"name": variant} if isinstance(variant, str) else variant for variant in variants]
    if not listed:
        raise ValueError(f"site {name} has no variants")
    return {"name": name, "default": default or listed[0]["name"], "variants": listed, **fields}


def digest(data: Any) -> str:
    """A hash of text, bytes or a NumPy array, for bits and fingerprints."""
    raw = data.encode() if isinstance(data, str) else memoryview(data).tobytes()
    return hashlib.blake2b(raw, digest_size=8).hexdigest()


def _saturate(result: Reply) -> Reply:
    """JSON has no NaN or infinity, and null would read as "not checked"."""
    used = result.get("tolerance_used")
    if used is None or float(used) <= sys.float_info.max:
        return result
    return {**result, "tolerance_used": sys.float_info.max}


def _kind_of(error: Exception) -> str:
    if isinstance(error, Failure):
        return error.kind
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "out-of-memory"
    return "invalid-input" if isinstance(error, ValueError) else "fatal"


def _plain(value: Any) -> Any:
    """NumPy's and PyTorch's numbers and arrays."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a reply cannot hold a {type(value).__name__}")


class _Session:
    def __init__(self, worker: Worker) -> None:
        self.worker = worker
        self.sites: list[Reply] = []
        self.instances: dict[int, Any] = {}
        self.handles = itertools.count(1)

    def complete(self, plan: Plan) -> Plan:
        names = {s["name"]: {variant["name"] for variant in s["variants"]} for s in self.sites}
        for name, variant in plan.items():
            if variant not in names.get(name, ()):
                raise Failure("invalid-plan", f"there is no variant '{variant}' at site '{name}'")
        return {s["name"]: s["default"] for s in self.sites} | plan

    def perform(self, request: Reply) -> Reply:
        worker, op = self.worker, request.get("op")
        cell = _DEFAULT_CELL | (request.get("cell") or {})
        if op == "describe":
            description = worker.describe(cell)
            self.sites = list(description.get("sites", ()))
            return {**description, "sites": self.sites, "protocol": PROTOCOL}
        if op == "prepare":
            instance = worker.prepare(cell, self.complete(request.get("plan") or {}))
            handle = next(self.handles)
            self.instances[handle] = instance
            return {"handle": handle, "plan": worker.effective_plan(instance)}
        if op == "check":
            report = worker.check()
            return {**report, "checks": [_saturate(check) for check in report["checks"]]}
        if op not in ("run", "verify", "profile", "isolate", "decode", "release"):
            raise _unsupported(str(op))

        if request.get("handle") not in self.instances:
            raise ValueError(f"there is no handle {request.get('handle')}")
        instance = self.instances[request["handle"]]
        if op == "run":
            timing = worker.run(instance)
            return timing if isinstance(timing, dict) else {"seconds": timing}
        if op == "verify":
            bits = worker.verify(instance)
            return _saturate(bits) if isinstance(bits, dict) else {"bits": bits}
        if op == "profile":
            return {"kernels": worker.profile(instance)}
        if op == "isolate":
            return {"seconds": worker.isolate(instance, request["site"], request["variant"])}
        if op == "decode":
            return worker.decode(instance, request)
        worker.release(self.instances.pop(request["handle"]))
        return {}

    def answer(self, line: bytes) -> str:
        request_id = None
        try:
            request = json.loads(line)
            if not isinstance(request, dict):
                raise ValueError("the request is not a JSON object")
            request_id = request.get("id")
            reply = {**self.perform(request), "id": request_id}
            return json.dumps(reply, allow_nan=False, default=_plain)
        except Exception as error:
            why = str(error)
            if not isinstance(error, Failure):
                traceback.print_exc()
                frame = traceback.extract_tb(error.__traceback__)[-1]
                why = f"{type(error).__name__}: {why} ({frame.filename}, line {frame.lineno})"
            why = why.encode(errors="replace").decode()  # JSON has no lone surrogates.
            return json.dumps({"id": request_id, "error": why, "kind": _kind_of(error)})


def serve(worker: Worker) -> None:
    """Answers requests until standard input closes. From here on, whatever the engine writes to
    standard output goes to standard error, and its standard input is empty."""
    session = _Session(worker)
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "w") as replies:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        for line in requests:
            if line.strip():
                reply = session.answer(line)
                sys.stdout.flush()
                print(reply, file=replies, flush=True)
