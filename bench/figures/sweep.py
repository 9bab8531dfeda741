"""Draws the plot of docs/performance.md: python3 bench/figures/sweep.py build/release/bin/test-sweep > docs/sweep.svg"""

import math
import os
import subprocess
import sys
from dataclasses import dataclass

PARTS = {"steady": ("Steady overload", "#27c"), "bursty": ("In clumps", "#d90"), "stepped": ("Begins and ends", "#c44")}
WIDTH, TOP, BOTTOM, MOST = 260, 30, 200, 1.2


@dataclass(frozen=True)
class Shape:
    part: str
    load: float
    share: float


def run_sweep(program: str) -> list[Shape]:
    output = subprocess.check_output([program], env={**os.environ, "SLUICE_SWEEP_ROWS": "1"}, text=True)
    rows = (line.split()[1:5] for line in output.splitlines() if line.startswith("row "))
    return [Shape(part, float(load), float(ours) / max(float(told), 1e-9)) for part, load, ours, told in rows if part in PARTS]


def height_of(share: float) -> int:
    return round(BOTTOM - (BOTTOM - TOP) * min(share, MOST) / MOST)


def axes(left: int, title: str, marks: dict[str, float]) -> str:
    parts = [f'<text x="{left}" y="16">{title}</text><path d="M{left} {TOP}V{BOTTOM}h{WIDTH}" fill="none" stroke="grey"/>']
    for share in (0, 0.5, 0.85, 1):
        parts.append(f'<text x="{left - 6}" y="{height_of(share) + 4}" text-anchor="end">{share:.0%}</text>')
        parts.append(f'<path d="M{left} {height_of(share)}h{WIDTH}" stroke="grey" stroke-dasharray="1 4"/>')
    parts += [f'<text x="{left + WIDTH * at:.0f}" y="218" text-anchor="middle">{name}</text>' for name, at in marks.items()]
    return "".join(parts)


def by_load(left: int, shapes: list[Shape]) -> str:
    steady = [each for each in shapes if each.part == "steady"]
    dots = "".join(f"M{left + WIDTH * math.log(each.load, 20):.0f} {height_of(each.share)}h0" for each in steady)
    frame = axes(left, "Each steady shape, by its load", {f"{load} ×": math.log(load, 20) for load in (1, 2, 5, 10, 20)})
    return f'{frame}<path d="{dots}" stroke="{PARTS["steady"][1]}" stroke-width="3" stroke-linecap="round" opacity="0.7"/>'


def by_rank(left: int, shapes: list[Shape]) -> str:
    def place(rank: float) -> float:
        return 1 + math.log10(max(rank, 0.001)) / 3

    parts = [axes(left, "By percentile, the worst first", {f"{100 * rank:g}": place(rank) for rank in (0.001, 0.01, 0.1, 1)})]
    for index, (part, (name, colour)) in enumerate(PARTS.items()):
        shares = sorted(each.share for each in shapes if each.part == part)
        points = [f"{left + WIDTH * place(rank / len(shares)):.0f},{height_of(each)}" for rank, each in enumerate(shares)]
        parts.append(f'<polyline points="{" ".join(dict.fromkeys(points))}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(f'<text x="{50 + 190 * index}" y="246" fill="{colour}">{name}</text>')
    return "".join(parts)


def main() -> None:
    shapes = run_sweep(sys.argv[1])
    frame = 'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 256" font-family="sans-serif" font-size="13"'
    print(f'<svg {frame}><rect width="680" height="256" fill="white"/>{by_load(50, shapes)}{by_rank(390, shapes)}</svg>')


if __name__ == "__main__":
    main()
