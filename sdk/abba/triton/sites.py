"""Finds a step's sites, and runs each with the variant that a plan gives it."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from abba_worker import Plan, Reply, digest, site

from abba.triton.launch import Launch, Signature, Variant, device_name, is_interpreted
from abba.triton.source import text_of


@dataclass
class Site:
    name: str
    signature: Signature
    variants: dict[str, Variant]
    default: str
    float_types: set[torch.dtype]

    def describe(self) -> Reply:
        variants = [
            {
                "name": name,
                "fingerprint": variant.fingerprint,
                "parameters": {
                    key: value if type(value) in (bool, int) else text_of(value)
                    for key, value in variant.arguments.items()
                },
            }
            for name, variant in self.variants.items()
        ]
        return site(self.name, variants, self.default, **self.signature._asdict())


def _identity(launch: Launch, variants: dict[str, Variant]) -> str:
    fingerprints = sorted(variant.fingerprint for variant in variants.values())
    return digest("\n".join([device_name(), *launch.signature, *fingerprints]))


def _run_tritons_choice(launch: Launch, variants: dict[str, Variant]) -> tuple[str, Any]:
    """Triton may choose otherwise each time that it is asked, and a baseline must be the same in
    every process. So its first choice is kept in a file."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "abba" / "triton"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / _identity(launch, variants), "a+", errors="replace") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if (name := file.read()) in variants:
            return name, launch.run(variants[name])
        name, result = launch.let_triton_choose(variants)
        file.truncate(0)
        file.write(name)
        return name, result


class Sites:
    def __init__(self) -> None:
        self._by_key: dict[Hashable, tuple[Site, dict[str, Variant]]] = {}
        self._by_identity: dict[str, Site] = {}
        self._launched: dict[str, Site] = {}
        self.plan: Plan = {}

    def discover(self, launch: Launch) -> Any:
        """Runs Triton's choice, and notes the site."""
        if launch.key in self._by_key:
            known, variants = self._by_key[launch.key]
            self._launched[known.name] = known
            return launch.run(variants[known.default])
        variants = launch.variants()
        default, result = _run_tritons_choice(launch, variants)
        # A factory may make the same kernel for each layer, and those are one site.
        found = self._by_identity.setdefault(
            _identity(launch, variants),
            Site(self._free_name(launch), launch.signature, variants, default, launch.float_types),
        )
        self._by_key[launch.key] = found, variants
        self._launched[found.name] = found
        return result

    def _free_name(self, launch: Launch) -> str:
        taken = {known.name for known in self._by_identity.values()}
        names = [launch.label, *(f"{launch.label}:{n}" for n in range(2, len(taken) + 2))]
        return next(name for name in names if name not in taken)

    def take_launched(self) -> list[Site]:
        """The sites that discover() has met since the last call."""
        launched, self._launched = self._launched, {}
        return list(launched.values())

    def follow_plan(self, launch: Launch) -> Any:
        known, variants = self._by_key.get(launch.key, (None, {}))
        if known is None or known.name not in self.plan:
            raise ValueError(
                f"the step launched {launch.label}, which it did not before. It must do the same "
                "work each time; `reset` can restore its state"
            )
        variant = variants[self.plan[known.name]]
        if is_interpreted():
            return launch.run(variant)
        with torch.cuda.nvtx.range("{}", known.name):  # For --profile-kernels.
            return launch.run(variant)
