"""Collects tables, prints them, and puts them into the docs. `targets/measure` uses it too."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .measure import geometric_mean

DOCS = Path(__file__).resolve().parents[2] / "docs"


def number(value: float, places: int = 0) -> str:
    return "-" if math.isnan(value) else f"{value:,.{places}f}"


class Report:
    def __init__(self, *pages: str) -> None:
        """`pages` are the files in docs/ that have markers for the blocks."""
        self._pages = pages
        # Markdown, by the name in its markers.
        self.blocks: dict[str, str] = {}
        # SVG, by the name of its file.
        self.charts: dict[str, str] = {}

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

    def ratios(self, name: str, corner: str, traces: Iterable[str],
               rows: Mapping[str, list[float]]) -> None:
        """A table whose rows each have a ratio for each trace, and then their mean."""
        self.table(name, [corner, *(f"`{trace}`" for trace in traces), "geometric mean"], (
            [what, *(number(ratio, 2) for ratio in [*row, geometric_mean(row)])]
            for what, row in rows.items()))

    def pages(self) -> dict[str, str]:
        """The text of each page, with each block between its markers."""
        pages = {file: (DOCS / file).read_text("utf-8") for file in self._pages}
        for name, text in self.blocks.items():
            for file, page in pages.items():
                if found := re.search(f"<!-- {name} -->\n(.*?)<!-- /{name} -->", page, re.DOTALL):
                    pages[file] = f"{page[:found.start(1)]}\n{text}\n\n{page[found.end(1):]}"
                    break
            else:
                raise SystemExit(f"none of {', '.join(pages)} has markers for {name}")
        return pages

    def write(self) -> None:
        for file, text in (self.pages() | self.charts).items():
            (DOCS / file).write_text(text, "utf-8")
