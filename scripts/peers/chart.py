#!/usr/bin/env python3
"""Draws the reports of `llama_cpp.py --json` as an SVG chart.

Usage: scripts/peers/chart.py REPORT... > docs/llama-cpp.svg
"""

import json
import statistics
import sys
from html import escape
from pathlib import Path
from typing import Any

NAME_WIDTH, PANEL_WIDTH, LONGEST_BAR = 185, 240, 130
TOP, ROW_HEIGHT, BAR_HEIGHT = 72, 44, 16
SIDES = {"abba": "#0969da", "llama_cpp": "#8c959f"}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def title_of(row: dict[str, Any]) -> str:
    if row["phase"] == "prefill":
        return f"Prefill of {row['context']:,} tokens"
    return f"Decode, batch {row['batch']}"


def bars(row: dict[str, Any], x: int, y: int, fastest: float) -> list[str]:
    rates = {side: statistics.median(row[side]) for side in SIDES}
    shapes = []
    for place, (side, colour) in enumerate(SIDES.items()):
        top, width = y + place * (BAR_HEIGHT + 1), LONGEST_BAR * rates[side] / fastest
        label = f"{rates[side]:,.0f}"
        if side == "abba":
            label += f" ({rates[side] / rates['llama_cpp']:.2f}x)"
        size = f'width="{width:.0f}" height="{BAR_HEIGHT}"'
        shapes.append(f'<rect x="{x}" y="{top}" {size} fill="{colour}"/>')
        shapes.append(text(x + width + 5, top + 13, label))
    return shapes


def main() -> None:
    reports = [json.loads(Path(name).read_text()) for name in sys.argv[1:]]
    rows = [row for report in reports for row in report["rows"] if not row["problem"]]
    if not rows:
        sys.exit(__doc__)
    models = list(dict.fromkeys(Path(row["model"]).stem for row in rows))
    titles = list(dict.fromkeys(map(title_of, rows)))
    devices = " and ".join(sorted({report["environment"]["device"] for report in reports}))

    shapes = [text(10, 24, f"Tokens/s on the same GGUF file, on an {devices}:")]
    for place, (side, colour) in enumerate(SIDES.items()):
        style = f'fill="{colour}" font-weight="bold"'
        shapes.append(text(480 + 50 * place, 24, side.replace("_", "."), style))
    shapes += [text(10, TOP + i * ROW_HEIGHT + 21, model) for i, model in enumerate(models)]
    for place, title in enumerate(titles):
        x = NAME_WIDTH + place * PANEL_WIDTH
        shapes.append(text(x, TOP - 14, title, 'font-weight="bold"'))
        panel = [row for row in rows if title_of(row) == title]
        fastest = max(statistics.median(row[side]) for row in panel for side in SIDES)
        for row in panel:
            shapes += bars(
                row, x, TOP + models.index(Path(row["model"]).stem) * ROW_HEIGHT, fastest
            )

    width, height = NAME_WIDTH + len(titles) * PANEL_WIDTH, TOP + len(models) * ROW_HEIGHT
    size = f'width="{width}" height="{height}"'
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    print(f'<rect {size} fill="white"/>', *shapes, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
