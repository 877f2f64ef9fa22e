"""A bar chart in panels, as SVG."""

import math
from collections.abc import Mapping, Sequence

from .report import number

LABELS, PANEL, VALUE, TOP, ROW = 160, 200, 46, 58, 20
OURS, PEER, INK = "#1f6fb5", "#aab2ba", "#24292f"


def _text(x: float, y: float, text: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{extra}>{text}</text>'


def chart(title: str, panels: Sequence[str], rows: Mapping[str, Sequence[float]]) -> str:
    """Each row has a value for each panel. The panels share one scale, which starts at zero."""
    width, height = LABELS + PANEL * len(panels), TOP + ROW * len(rows) + 8
    most = max((v for values in rows.values() for v in values if not math.isnan(v)), default=1)
    bold = ' font-weight="bold"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        f'<title>{title}</title>',
        # A background of its own keeps it legible on a dark page.
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        _text(10, 22, f"{title} (fewer is better)", bold + ' font-size="14"'),
        *(_text(LABELS + PANEL * at, TOP - 8, panel, bold) for at, panel in enumerate(panels)),
    ]
    for row, (name, values) in enumerate(rows.items()):
        y, ours = TOP + ROW * row, name.startswith("memcx")
        parts.append(_text(LABELS - 8, y + 12, name, ' text-anchor="end"' + bold * ours))
        for at, value in enumerate(values):
            x = LABELS + PANEL * at
            length = 0 if math.isnan(value) else value / most * (PANEL - VALUE)
            parts.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="{ROW - 5}" '
                         f'fill="{OURS if ours else PEER}"/>')
            parts.append(_text(x + length + 4, y + 12, number(value)))
    return "\n".join([*parts, "</svg>\n"])
