"""Reads a JSON file by the rules of base/json_text.cpp, so that both accept the same tables."""

from __future__ import annotations

import json
import os
import re
from typing import Any, NoReturn

MOST_BYTES = 64 << 20
MOST_DEPTH = 64

# What is left open runs to the end, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"?|(//[^\r\n]*|/\*.*?\*/)|/\*.*', re.S)


def _refuse_constant(name: str) -> NoReturn:
    raise json.JSONDecodeError(f"{name} is not a number", name, 0)


def _deeper_than(value: Any, depth: int) -> bool:
    if not isinstance(value, (dict, list)):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(item, depth - 1) for item in items)


def _without_comments(text: str) -> str:
    """Blanks them, so that an error's line and column stay right."""
    if "//" not in text and "/*" not in text:
        return text
    return _STRING_OR_COMMENT.sub(lambda m: re.sub(".", " ", m[1]) if m[1] else m[0], text)


def read_json_file(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        raw = file.read(MOST_BYTES + 1)
    if len(raw) > MOST_BYTES:
        raise ValueError(f"larger than {MOST_BYTES >> 20} MiB")
    try:
        text = _without_comments(raw.decode("utf-8-sig"))
        document = json.loads(text, parse_constant=_refuse_constant)
        if not _deeper_than(document, MOST_DEPTH):
            return document
    except ValueError as error:
        raise ValueError(f"not valid JSON: {error}") from None
    except RecursionError:
        pass
    raise ValueError(f"nested deeper than {MOST_DEPTH} levels")
