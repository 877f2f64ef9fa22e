"""Compares measured figures with recorded ones. `benches/run` and `targets/measure` both use it.

A record is a text file with a line `name: value` for each figure, and one for the Rust release.
Less is better in every figure.
"""

import math
import os
import sys
from collections.abc import Mapping
from pathlib import Path

# How far a figure may rise above its record. Harmless edits move some by half of this.
TOLERANCE = 0.03

RUST = "Rust release"
HEADING = "# A run fails if a figure rises too far above its line here. `--record` rewrites them."

# The exit status that tests/tools.sh gives a check whose tool cannot be had.
NOT_RUN = 77


def _text(value: float) -> str:
    return f"{value:.3f}".rstrip("0").rstrip(".")


def _is_figure(value: float) -> bool:
    """A NaN would pass every comparison, and a zero means that nothing was counted."""
    return math.isfinite(value) and value > 0


def _read(path: Path) -> tuple[str, dict[str, float]]:
    """The Rust release and the figures."""
    if not path.exists():
        raise SystemExit(f"there is no {path}; make it with --record")
    values: dict[str, str] = {}
    for line in map(str.strip, path.read_text("utf-8-sig").splitlines()):
        if not line or line.startswith("#"):
            continue
        name, _, value = (part.strip() for part in line.rpartition(":"))
        if not name or name in values:
            raise SystemExit(f"{path}: '{line}' is not a new name, a colon and a value")
        values[name] = value
    rust = values.pop(RUST, "")
    if not rust:
        raise SystemExit(f"{path} has no line '{RUST}: ...'")
    figures = {}
    for name, value in values.items():
        try:
            figures[name] = float(value)
        except ValueError:
            figures[name] = math.nan
        if not _is_figure(figures[name]):
            raise SystemExit(f"{path}: '{name}' has '{value}', which is not a positive number")
    return rust, figures


class Gate:
    """Collects what is wrong with a run that was built by the release `rust`."""

    def __init__(self, rust: str, record: bool = False) -> None:
        self._rust, self._record = rust, record
        self._failures: list[str] = []
        self._not_run: list[str] = []

    def fail(self, why: str) -> None:
        self._failures.append(why)

    def not_run(self, why: str) -> None:
        if why not in self._not_run:
            self._not_run.append(why)

    def judge(self, path: Path, figures: Mapping[str, float]) -> None:
        """Compares the figures with the record at `path`, or else records them there."""
        if not figures:
            raise SystemExit(f"no figure was measured for {path}")
        for name, value in figures.items():
            if not _is_figure(value):
                raise SystemExit(f"'{name}' was measured as {value}")
        if self._record:
            lines = (f"{name}: {_text(value)}" for name, value in figures.items())
            path.write_text("\n".join([HEADING, f"{RUST}: {self._rust}", "", *lines, ""]), "utf-8")
            print(f"\nrecorded {len(figures)} figures in {path}")
        else:
            self._compare(path, figures)

    def _compare(self, path: Path, figures: Mapping[str, float]) -> None:
        rust, recorded = _read(path)
        if rust != self._rust:
            self.not_run(f"the figures were recorded with Rust {rust}, and this is {self._rust}")
        print(f"\n{'recorded':>10} {'now':>10} {'change':>8}  {path}")
        for name, now in figures.items():
            if name not in recorded:
                self.fail(f"{name}: measured, but not in {path}")
                continue
            was = recorded[name]
            change = round(now / was - 1, 6)
            note = " (better: record it)" if change < -TOLERANCE else ""
            print(f"{_text(was):>10} {_text(now):>10} {change:+8.1%}  {name}{note}")
            if change > TOLERANCE and rust == self._rust:
                self.fail(f"{name}: {_text(now)} is {change:.1%} above the recorded {_text(was)}")
        for name in recorded:
            if name not in figures:
                self.fail(f"{name}: in {path}, but not measured")

    def finish(self) -> int:
        """Prints the verdict, and returns the exit status."""
        sys.stdout.flush()
        for failure in self._failures:
            print(f"FAILED {failure}", file=sys.stderr)
        if self._failures:
            return 1
        if not self._not_run:
            return 0
        # As `not_run` in tests/tools.sh does it.
        reason = "; ".join(self._not_run)
        print(f"not run: {reason}", file=sys.stderr)
        Path(os.environ.get("MEMCX_NOT_RUN_FILE") or os.devnull).write_text(f"{reason}\n")
        return NOT_RUN
