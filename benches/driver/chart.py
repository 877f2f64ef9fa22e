"""A bar chart in panels, as SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from .report import number

LABELS, PANEL, VALUE, TITLE, HEADING, ROW = 160, 200, 46, 30, 28, 20
ACROSS = 3
OURS, PEER, INK = "#1f6fb5", "#aab2ba", "#24292f"
BOLD = ' font-weight="bold"'


def _text(x: float, y: float, text: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{extra}>{text}</text>'


def _most(values: Iterable[float]) -> float:
    return max((value for value in values if not math.isnan(value)), default=1)


def chart(title: str, panels: Sequence[str], rows: Mapping[str, Sequence[float]],
          one_scale: bool = True, places: int = 0) -> str:
    """Each row has a value for each panel. Every scale starts at zero."""
    band = HEADING + ROW * len(rows)
    width = LABELS + PANEL * min(len(panels), ACROSS)
    height = TITLE + band * math.ceil(len(panels) / ACROSS) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        f'<title>{title}</title>',
        # A background of its own keeps it legible on a dark page.
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text(10, 22, f"{title} (fewer is better)", BOLD + ' font-size="14"'),
    ]
    columns = list(zip(*rows.values(), strict=True))
    for at, (panel, values) in enumerate(zip(panels, columns, strict=True)):
        x, top = LABELS + PANEL * (at % ACROSS), TITLE + band * (at // ACROSS) + HEADING
        most = _most(chain(*columns) if one_scale else values)
        parts.append(_text(x, top - 8, panel, BOLD))
        for row, (name, value) in enumerate(zip(rows, values)):
            y, ours = top + ROW * row, name.startswith("memcx")
            if at % ACROSS == 0:
                parts.append(_text(LABELS - 8, y + 12, name, ' text-anchor="end"' + BOLD * ours))
            length = 0 if math.isnan(value) else value / most * (PANEL - VALUE)
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{ROW - 5}" '
                         f'fill="{OURS if ours else PEER}"/>')
            parts.append(_text(x + length + 4, y + 12, number(value, places)))
    return "\n".join([*parts, "</svg>\n"])
