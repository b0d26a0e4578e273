"""Dispatch tables (docs/dispatch.md). Look-ups and refusals are those of variants/table/."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from abba._json_file import read_json_file

FORMAT = 1


class StaleTable(RuntimeError):
    """The table names a variant that has changed or gone since it was tuned."""


class Key(NamedTuple):
    """What must be equal for an entry to apply."""

    device: str
    model: str
    phase: str
    sampling: str
    site: str
    operation: str = ""
    shape: str = ""
    types: str = ""


@dataclass(frozen=True)
class Entry:
    key: Key
    variant: str
    numerics: str
    fingerprint: str
    backend: str
    # It holds its site to the table's numerics class wherever no other entry applies.
    is_fallback: bool = True
    batch: range = range(0)
    context: range = range(0)
    tuned_batch: int = 0
    tuned_context: int = 0
    evidence: Mapping[str, Any] = field(default_factory=dict, compare=False)


class Match(enum.Enum):
    EXACT = "exact"
    IN_RANGE = "in-range"
    FALLBACK = "fallback"


@dataclass(frozen=True)
class Choice:
    match: Match
    entry: Entry | None  # None if the table has nothing to say of the site.

    def takes_default(self, default_numerics: str = "") -> bool:
        """Whether to run the site's default, given its class. If not, run entry.variant."""
        if self.entry is None:
            return True
        return self.entry.is_fallback and default_numerics == self.entry.numerics != ""


@dataclass(frozen=True)
class Resolved:
    plan: dict[str, str]  # Every site's variant.
    fallbacks: list[str]  # The sites that no entry covers.
    stale: list[str]  # The sites whose variant has changed or gone.


def _field(row: Any, name: str) -> Any:
    if not isinstance(row, dict) or name not in row:
        raise ValueError(f"'{name}' is missing")
    return row[name]


def _text(row: Any, name: str) -> str:
    value = _field(row, name)
    if not isinstance(value, str):
        raise ValueError(f"'{name}' must be a string")
    return value


def _optional_text(row: Any, name: str) -> str:
    return "" if row.get(name) is None else _text(row, name)


def _count(row: Any, name: str) -> int:
    value = _field(row, name)
    if type(value) is not int or not 0 <= value < 2**63:
        raise ValueError(f"'{name}' must be a whole number")
    return value


def _range(row: Any, name: str) -> range:
    first, last = _count(_field(row, name), "first"), _count(row[name], "last")
    if first > last:
        raise ValueError(f"'{name}' is an empty range")
    return range(first, last + 1)


def _read_fallback(row: Any) -> Entry:
    device, model, site = (_text(row, name) for name in ("device", "model", "site"))
    return Entry(
        Key(device, model, "", "", site, _optional_text(row, "operation")),
        variant=_text(row, "variant"),
        numerics=_optional_text(row, "numerics"),
        fingerprint=_optional_text(row, "fingerprint"),
        backend=_optional_text(row, "backend"),
    )


def _read_entry(row: Any) -> Entry:
    common = _read_fallback(row)
    return replace(
        common,
        is_fallback=False,
        key=common.key._replace(
            phase=_text(row, "phase"),
            sampling=_text(row, "sampling"),
            shape=_optional_text(row, "shape"),
            types=_optional_text(row, "types"),
        ),
        batch=_range(row, "batch"),
        context=_range(row, "context"),
        tuned_batch=_count(row["batch"], "tuned"),
        tuned_context=_count(row["context"], "tuned"),
        evidence=row["evidence"] if isinstance(row.get("evidence"), dict) else {},
    )


def _read_list(document: Any, name: str, noun: str, read: Callable[[Any], Entry]) -> list[Entry]:
    rows = _field(document, name)
    if not isinstance(rows, list):
        raise ValueError(f"'{name}' must be a list")
    entries = []
    for number, row in enumerate(rows, 1):
        try:
            entries.append(read(row))
        except ValueError as error:
            raise ValueError(f"{noun} {number}: {error}") from None
    return entries


def _site_of(key: Key) -> tuple[str, str, str]:
    return key.device, key.model, key.site


def _require_one_class_a_site(entries: Iterable[Entry]) -> None:
    classes: dict[tuple[str, str, str], str] = {}
    for entry in entries:
        known = classes.setdefault(_site_of(entry.key), entry.numerics)
        if known != entry.numerics:
            raise ValueError(
                f"site {entry.key.site} of {entry.key.model} has two numerics classes, "
                f"'{known}' and '{entry.numerics}'"
            )


def _meet(a: range, b: range) -> bool:
    return a.start < b.stop and b.start < a.stop


class Table:
    """A dispatch table. A bad one is refused with a ValueError."""

    def __init__(self, document: Any) -> None:
        version = _count(document, "format")
        if version > FORMAT:
            raise ValueError(
                f"the table has format {version}, from a newer abba; this one reads format {FORMAT}"
            )
        if version == 0:
            raise ValueError("'format' must be at least 1")
        ranged = _read_list(document, "entries", "entry", _read_entry)
        fallbacks = []
        if "fallbacks" in document:
            fallbacks = _read_list(document, "fallbacks", "fallback", _read_fallback)
        self.entries = (*ranged, *fallbacks)
        _require_one_class_a_site(self.entries)

        self._fallbacks = {_site_of(entry.key): entry for entry in fallbacks}
        self._ranged: dict[Key, list[tuple[int, Entry]]] = {}
        for number, entry in enumerate(ranged, 1):
            earlier = self._ranged.setdefault(entry.key, [])
            for other_number, other in earlier:
                if _meet(entry.batch, other.batch) and _meet(entry.context, other.context):
                    raise ValueError(
                        f"entries {other_number} and {number} overlap, at site {entry.key.site}"
                    )
            earlier.append((number, entry))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Table:
        try:
            return cls(read_json_file(path))
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None

    def look_up(self, key: Key, batch: int, context: int) -> Choice:
        for _, entry in self._ranged.get(key, ()):
            if int(batch) in entry.batch and int(context) in entry.context:
                exact = (entry.tuned_batch, entry.tuned_context) == (batch, context)
                return Choice(Match.EXACT if exact else Match.IN_RANGE, entry)
        return Choice(Match.FALLBACK, self._fallbacks.get(_site_of(key)))

    def resolve(
        self,
        description: Mapping[str, Any],
        *,
        batch: int,
        context: int,
        phase: str = "decode",
        sampling: str = "greedy",
        allow_stale: bool = False,
    ) -> Resolved:
        """The plan that `abba decode --plan` gives a worker whose describe() returns `description`.
        With allow_stale, a changed variant is kept, and one that is gone yields to the default."""
        cell = description["environment"]["device"], description["workload"], phase, sampling
        resolved = Resolved({}, [], [])
        for site in description["sites"]:
            name, default = site["name"], site["default"]
            variants = {variant["name"]: variant for variant in site["variants"]}
            signature = (_optional_text(site, part) for part in ("operation", "shape", "types"))
            choice = self.look_up(Key(*cell, name, *signature), batch, context)
            resolved.plan[name] = default
            if choice.match is Match.FALLBACK:
                resolved.fallbacks.append(name)
            default_numerics = _optional_text(variants[default], "numerics")
            if choice.entry is None or choice.takes_default(default_numerics):
                continue
            chosen = variants.get(choice.entry.variant)
            if chosen is not None:
                resolved.plan[name] = choice.entry.variant
            if chosen is None or _optional_text(chosen, "fingerprint") != choice.entry.fingerprint:
                resolved.stale.append(name)
        if resolved.stale and not allow_stale:
            sites = ", ".join(resolved.stale)
            raise StaleTable(f"the table is stale: its variant for {sites} has changed or gone")
        return resolved
