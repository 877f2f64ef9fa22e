"""Collects tables and bars, prints them, and puts them into the docs."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path("../docs")
PAGES = ("performance.md", "header-study.md")


def number(value: float, places: int = 0) -> str:
    return "-" if math.isnan(value) else f"{value:,.{places}f}"


class Report:
    def __init__(self) -> None:
        # Markdown, by the name in its markers.
        self.blocks: dict[str, str] = {}
        # SVG, by the name of its file.
        self.charts: dict[str, str] = {}
        self.held = 0
        self.missed: list[str] = []
        self.unchecked: list[str] = []
        self._bars: list[list[str]] = []

    def text(self, name: str, text: str) -> None:
        self.blocks[name] = text
        print(f"\n{name}\n\n{text}", flush=True)

    def table(self, name: str, head: Sequence[str], rows: Iterable[Sequence[str]],
              labels: int = 1) -> None:
        """The first `labels` columns are words, and the rest figures."""
        cells = [head, *rows]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        rule = ["-" * w if at < labels else "-" * (w - 1) + ":" for at, w in enumerate(widths)]
        cells.insert(1, rule)
        padded = ([cell.ljust(w) if at < labels else cell.rjust(w)
                   for at, (cell, w) in enumerate(zip(row, widths))] for row in cells)
        self.text(name, "\n".join(f"| {' | '.join(row)} |" for row in padded))

    def judge(self, what: str, value: float, bar: float) -> str:
        """Records whether `value` is at most `bar`, and returns a word for that."""
        if math.isnan(value):
            self.unchecked.append(what)
            return "not checked"
        if value > bar:
            self.missed.append(f"{what}: {value:.3f} > {bar:.2f}")
            return "**missed**"
        self.held += 1
        return "holds"

    def bar(self, work: str, peer: str, ratio: float, bar: float) -> None:
        """Judges a ratio, and keeps it for `bars`."""
        verdict = self.judge(f"{work}, against {peer}", ratio, bar)
        self._bars.append([work, peer, number(ratio, 2), number(bar, 2), verdict])

    def bars(self, name: str) -> None:
        self.table(name, ["work", "against", "ratio", "bar", "result"], self._bars, labels=2)
        self._bars = []

    def pages(self) -> dict[str, str]:
        """The text of each page, with each block between its markers."""
        pages = {file: (DOCS / file).read_text() for file in PAGES}
        for name, text in self.blocks.items():
            for file, page in pages.items():
                if found := re.search(f"<!-- {name} -->\n(.*?)<!-- /{name} -->", page, re.DOTALL):
                    pages[file] = f"{page[:found.start(1)]}\n{text}\n\n{page[found.end(1):]}"
                    break
            else:
                raise SystemExit(f"none of {', '.join(PAGES)} has markers for {name}")
        return pages

    def write(self) -> None:
        for file, text in (self.pages() | self.charts).items():
            (DOCS / file).write_text(text)
