#!/usr/bin/env python3
"""Draws the GPU's pause by each method, from run.py's JSON, as an SVG."""

import argparse
import json
import math
import sys
from pathlib import Path
from xml.sax.saxutils import escape

OURS, THEIRS = "#1f6feb", "#8c959f"
# The label in the picture, that of the figure, and the colour.
BARS = (
    ("cuda-interruptify, 1% changed", "GPU pause, 1% changed", OURS),
    ("cuda-interruptify, all changed", "GPU pause, all changed", OURS),
    ("the paper's method", "the paper's method", THEIRS),
    ("NVIDIA's checkpoint", "NVIDIA's checkpoint", THEIRS),
)
LEFT, TOP, DECADE, DECADES, ROW = 220, 44, 100, 4, 30


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f"<text {place}>{escape(words)}</text>"


def draw(gpu: str, medians: dict[str, float]) -> str:
    bottom = TOP + ROW * len(BARS)
    width, height = LEFT + DECADE * DECADES + 70, bottom + 34
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
        f'height="{height}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(12, 24, f"GPU pause for 8 GiB, on a log scale ({gpu})"),
    ]
    for power in range(DECADES + 1):
        x = LEFT + DECADE * power
        parts.append(f'<path d="M{x} {TOP}V{bottom}" stroke="#d0d7de"/>')
        parts.append(text(x, bottom + 18, f"{10**power:,} ms", "middle"))
    for row, (name, label, colour) in enumerate(BARS):
        y, value = TOP + ROW * row, medians[label]
        length = DECADE * math.log10(max(value, 1))
        parts += [
            text(LEFT - 8, y + 20, name, "end"),
            f'<rect x="{LEFT}" y="{y + 6}" width="{length:.0f}" height="18" '
            f'fill="{colour}"/>',
            text(LEFT + length + 6, y + 20, f"{value:,.1f} ms"),
        ]
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    path = parser.parse_args().json
    try:
        report = json.loads(path.read_text())
        figures = report["groups"]["snapshots"]
        medians = {each["label"].strip(): each["median"] for each in figures}
        print(draw(report["gpu"].split(",")[0], medians))
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"{path} has no figures of snapshots: {error}")


if __name__ == "__main__":
    main()
