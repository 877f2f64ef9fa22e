"""Measures memcx beside its peers. Exits with 1 if a figure is too far above its record."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import chunks, cycle, everyday, fit, layouts, machine, scaling, traces
from .bench import FIRMWARE_TRACES, POSTGRES_TRACES, Bench, unpack_traces
from .gate import Gate
from .measure import Mode, rust_release
from .postgres import Postgres, Unavailable
from .report import Report


@dataclass(frozen=True)
class Part:
    run: Callable[[Bench], None]
    # It has figures of PostgreSQL.
    postgres: bool = False
    # It has a record. `--counts` then runs it by default, and so CI judges it.
    counts: bool = False


PARTS = {
    "everyday": Part(everyday.run, counts=True),
    "reset": Part(everyday.reset),
    "fit": Part(fit.run, counts=True),
    "cycle": Part(cycle.run, postgres=True, counts=True),
    "chunks": Part(chunks.run, counts=True),
    "traces": Part(traces.speed, postgres=True, counts=True),
    "memory": Part(traces.memory, postgres=True, counts=True),
    "layouts": Part(layouts.run),
    "growth": Part(scaling.growth),
    "threads": Part(scaling.threads),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/run", description=__doc__,
                                     epilog="PG_PREFIX names the folder of PostgreSQL 18.")
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"any of {', '.join(PARTS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true",
                      help="put the tables and the charts into docs/, and record the figures")
    mode.add_argument("--record", action="store_true",
                      help="as --counts, but put the figures into benches/recorded")
    mode.add_argument("--counts", dest="mode", action="store_const", const=Mode.COUNTS,
                      help="count instructions, without PostgreSQL or a clock; "
                           "by default, in the parts that have a record")
    mode.add_argument("--smoke", dest="mode", action="store_const", const=Mode.SMOKE,
                      help="run each loop once, without PostgreSQL; judge only growth and threads")
    parser.set_defaults(mode=Mode.FULL)
    options = parser.parse_args()
    if options.record:
        options.mode = Mode.COUNTS
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}")
    options.parts = options.parts or [name for name, part in PARTS.items()
                                      if part.counts or options.mode is not Mode.COUNTS]
    return options


def main() -> int:
    options, report = parse(), Report("performance.md", "header-study.md")
    gate = Gate(rust_release(), record=options.record or options.write)
    # `run` gives the reason if it could not build `fit`.
    no_fit = os.environ.get("NO_FIT") if "fit" in options.parts else None
    if no_fit and (options.write or options.record):
        sys.exit(f"the part fit cannot be recorded: {no_fit}")
    if no_fit:
        gate.not_run(f"the part fit: {no_fit}")
    parts = [PARTS[name] for name in options.parts if not (no_fit and name == "fit")]
    postgres, warning = None, ""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o711)  # PostgreSQL may run as another user.
        if options.mode is Mode.FULL and (options.write or any(part.postgres for part in parts)):
            try:
                postgres = Postgres(folder / "postgres")
            except Unavailable as why:
                warning = (f"\n*** POSTGRESQL 18 IS NOT MEASURED: {why}.\n"
                           "*** Set PG_PREFIX to its folder.")
                if options.write:
                    sys.exit(f"{warning}\n--write needs it, or the docs would lose its figures.")
                print(warning)
        bench = Bench(report, gate, unpack_traces(folder, POSTGRES_TRACES),
                      unpack_traces(folder, FIRMWARE_TRACES, "firmware"), postgres, options.mode)
        machine.describe(bench)
        for part in parts:
            part.run(bench)
    if options.write:
        report.write()
    elif options.mode is Mode.SMOKE:
        report.pages()  # Fails if a table has lost its place in the docs.
    print(warning)
    return gate.finish()


sys.exit(main())
