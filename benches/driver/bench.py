"""What every part works with."""

import gzip
import json
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from .measure import Mode, Program, Work, output
from .postgres import Postgres
from .report import Report

# A replay counts two passes after one of warm-up.
COUNTED_PASSES, TIMED_PASSES = 3, 40


@dataclass(frozen=True)
class Bench:
    report: Report
    traces: dict[str, Path]
    postgres: Postgres | None
    mode: Mode


@cache
def _release() -> Path:
    metadata = json.loads(output("cargo", "metadata", "--no-deps", "--format-version=1"))
    return Path(metadata["target_directory"], "release")


def program(name: str, *arguments: object) -> Program:
    """One of the programs in src/bin."""
    path = _release() / name
    return lambda prefix: output(*prefix, path, *arguments)


def passes(name: str, *arguments: object) -> Work:
    """A program that replays a trace."""
    return Work(partial(program, name, *arguments), COUNTED_PASSES, TIMED_PASSES)


def unpack_traces(folder: Path) -> dict[str, Path]:
    traces = {}
    for name in "select", "tpcb", "analytic", "decoding":
        traces[name] = folder / f"{name}.trace"
        packed = Path(f"../tests/traces/{name}.trace.gz").read_bytes()
        traces[name].write_bytes(gzip.decompress(packed))
        traces[name].chmod(0o644)
    return traces
