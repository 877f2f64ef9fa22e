"""The header in the keeper, against the header in the parent."""

from collections.abc import Iterable
from functools import partial
from itertools import product

from .bench import Bench, passes, program
from .cycle import COUNTED, ROWS, TIMED
from .measure import Figures, Mode, Work, costs, figures
from .report import number

LAYOUTS = {"parent": "in the parent", "keeper": "in the keeper", "memcx": "memcx"}
SOURCES = {"malloc": "`Malloc`", "recycle": "`Recycle`"}
BURST = 100_000


def _metered(layout: str, source: str, case: str, detail: object, n: int) -> Figures:
    return figures(program("layouts", layout, f"{source}-metered", case, detail, n))


def _steady(layout: str, source: str, case: str, detail: object) -> float:
    """The requests that one more repetition makes."""
    before, after = (_metered(layout, source, case, detail, n)["requests"] for n in (2, 3))
    return after - before


def _three(values: Iterable[float], places: int = 0) -> str:
    return " / ".join(number(value, places) for value in values)


def _cycle(bench: Bench) -> None:
    cases = list(product((8, 16), SOURCES, ROWS))
    cost = costs({
        (layout, kib, source, size):
            Work(partial(program, "layouts", layout, source, f"cycle{kib}k", size), COUNTED, TIMED)
        for kib, source, size in cases for layout in LAYOUTS}, bench.mode)
    rows = []
    for kib, source, size in cases:
        three = [cost[layout, kib, source, size] for layout in LAYOUTS]
        rows.append([SOURCES[source], f"{kib} KiB", ROWS[size],
                     _three(c.instructions for c in three), _three((c.ns for c in three), 1),
                     _three(_steady(layout, source, f"cycle{kib}k", size) for layout in LAYOUTS)])
    head = ["source", "first block", "work", "instructions", "ns", "requests"]
    bench.report.table("layouts-cycle", head, rows, labels=3)


def _burst(bench: Bench) -> None:
    n = 100 if bench.mode is Mode.SMOKE else BURST
    unused, used = ([_metered(layout, "malloc", "burst", size, n) for layout in LAYOUTS]
                    for size in (0, 100))
    bench.report.table("layouts-burst", ["bytes", *LAYOUTS.values()], (
        [name, *(number(taken[figure]) for taken in runs)] for name, runs, figure in (
            ("one header", used, "header"),
            ("at the peak, contexts unused", unused, "peak"),
            ("at the peak, 100 bytes in each", used, "peak"),
            ("still held after all are deleted", used, "held"))))


def _select(bench: Bench) -> None:
    path = bench.traces["select"]
    cost = costs({(layout, source): passes("layouts", layout, source, "trace", path)
                  for source in SOURCES for layout in LAYOUTS}, bench.mode)
    bench.report.table("layouts-select", ["source", "instructions", "ns", "requests"], (
        [name, _three((cost[layout, source].instructions for layout in LAYOUTS), 1),
         _three((cost[layout, source].ns for layout in LAYOUTS), 2),
         _three(_steady(layout, source, "trace", path) for layout in LAYOUTS)]
        for source, name in SOURCES.items()))


def run(bench: Bench) -> None:
    _cycle(bench)
    _burst(bench)
    _select(bench)
