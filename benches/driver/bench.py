"""What every part works with."""

import gzip
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from .gate import Gate
from .measure import Figures, Mode, Program, Work, output
from .postgres import Postgres
from .report import Report

# A replay counts two passes after one of warm-up.
COUNTED_PASSES, TIMED_PASSES = 3, 40

POSTGRES_TRACES = ("select", "tpcb", "analytic", "decoding")
FIRMWARE_TRACES = ("lua", "mbedtls", "cjson", "serde_json", "gateway", "subsystems")

# Where `run` builds each program that is not in `release`.
BUILDS = {"fit": "i686-unknown-linux-musl/firmware"}


@dataclass(frozen=True)
class Bench:
    report: Report
    gate: Gate
    traces: dict[str, Path]
    firmware: dict[str, Path]
    postgres: Postgres | None
    mode: Mode

    def judge(self, part: str, figures: Figures) -> None:
        """Holds a part's figures to their record. A smoke run has taken none."""
        if self.mode is not Mode.SMOKE:
            self.gate.judge(Path("recorded", f"{part}.txt"), figures)


@cache
def _target() -> Path:
    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
    return Path(metadata["target_directory"])


def program(name: str, *arguments: object) -> Program:
    """One of the programs in src/bin."""
    path = _target() / BUILDS.get(name, "release") / name
    return lambda prefix: output(*prefix, path, *arguments)


def passes(name: str, *arguments: object) -> Work:
    """A program that replays a trace."""
    return Work(partial(program, name, *arguments), COUNTED_PASSES, TIMED_PASSES)


def unpack_traces(folder: Path, names: Iterable[str], within: str = ".") -> dict[str, Path]:
    """Unpacks the files of those names from a folder of tests/traces."""
    traces = {}
    for name in names:
        traces[name] = folder / f"{name}.trace"
        packed = Path("../tests/traces", within, f"{name}.trace.gz").read_bytes()
        traces[name].write_bytes(gzip.decompress(packed))
        traces[name].chmod(0o644)
    return traces
