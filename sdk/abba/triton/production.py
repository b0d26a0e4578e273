"""Runs a table's choices in place of Triton's tuning."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable
from typing import Any

from abba.table import Entry, Key, StaleTable, Table
from abba.triton.launch import Launch, Signature, Variant, device_name, intercept


class TableWarning(UserWarning):
    """The table could not serve a kernel, which Triton then tuned."""


class AppliedTable:
    """What apply() has done so far. A kernel is looked up at its first launch with each key."""

    def __init__(
        self, table: Table, model: str, cell: tuple[str, str, int, int], allow_stale: bool
    ) -> None:
        self.plan: dict[str, str] = {}  # The sites that run the table's variant.
        self.fallbacks: list[str] = []  # The kernels and keys that were left to Triton.
        self._table, self._model, self._cell, self._allow_stale = table, model, cell, allow_stale
        self._variants: dict[Hashable, Variant | None] = {}
        # The first entry of each site, by device and signature.
        self._sites: dict[tuple[str, Signature], dict[str, Entry]] = {}
        for entry in table.entries:
            key = entry.key
            if key.model == model and not entry.is_fallback:
                signature = Signature(key.operation, key.shape, key.types)
                self._sites.setdefault((key.device, signature), {}).setdefault(key.site, entry)

    def remove(self) -> None:
        """Leaves every kernel to Triton again."""
        intercept(None)

    def _run(self, launch: Launch) -> Any:
        if launch.key not in self._variants:
            self._variants[launch.key] = self._choose(launch)
        variant = self._variants[launch.key]
        return launch.run_tritons_choice() if variant is None else launch.run(variant)

    def _entry_for_the_cell(self, first: Entry) -> Entry:
        """Triton uses one choice for a key in any cell, so another cell's entry beats none."""
        phase, sampling, batch, context = self._cell
        key: Key = first.key._replace(phase=phase, sampling=sampling)
        return self._table.look_up(key, batch, context).entry or first

    def _choose(self, launch: Launch) -> Variant | None:
        device = device_name()
        sites = self._sites.get((device, launch.signature))
        if not sites:
            known = any(tuned_on == device for tuned_on, _ in self._sites)
            missing = launch.label if known else self._model
            self._fall_back(launch, f"the table has no entry for {missing} on {device}")
            return None
        # There are several only if different kernels share a file's name, a name and a key.
        entries = [self._entry_for_the_cell(first) for first in sites.values()]
        offered = launch.variants()
        for entry in entries:
            if _holds(offered, entry):
                self.plan[entry.key.site] = entry.variant
                return offered[entry.variant]
        if any(_holds(launch.variants(pruned=False), entry) for entry in entries):
            self._fall_back(launch, f"the table's variant for {launch.label} is pruned here")
            return None
        why = f"the table is stale: its variant for {launch.label} has changed or gone"
        if not self._allow_stale:
            raise StaleTable(f"{why}; tune again")
        self._fall_back(launch, why)
        return None

    def _fall_back(self, launch: Launch, why: str) -> None:
        warnings.warn(f"{why}, so Triton tunes it", TableWarning, stacklevel=1)
        self.fallbacks.append(launch.label)


def _holds(variants: dict[str, Variant], entry: Entry) -> bool:
    return entry.variant in variants and variants[entry.variant].fingerprint == entry.fingerprint


def apply(
    table: Table | str | os.PathLike[str],
    model: str | None = None,
    *,
    batch: int = 1,
    context: int = 512,
    phase: str = "decode",
    sampling: str = "greedy",
    allow_stale: bool = False,
) -> AppliedTable:
    """From now on, @triton.autotune kernels run the table's configurations, with no timing.

    `model` is needed if the table has several. The cell picks among the entries of a kernel and key
    that was tuned in several cells. A later call replaces this one. The first launch of a kernel
    that has changed since its tune raises StaleTable, or with allow_stale, is left to Triton.
    """
    if not isinstance(table, Table):
        table = Table.load(table)
    models = sorted({entry.key.model for entry in table.entries})
    if model is None and len(models) == 1:
        model = models[0]
    if model is None or model not in models:
        raise ValueError(f"`model` must be one of the table's models, {models}, not {model!r}")
    applied = AppliedTable(table, model, (phase, sampling, batch, context), allow_stale)
    intercept(applied._run)
    return applied
