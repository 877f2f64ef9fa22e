"""Measures memcx beside its peers. Exits with 1 if a bar is missed."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import chunks, cycle, everyday, fit, layouts, machine, scaling, traces
from .bench import FIRMWARE_TRACES, POSTGRES_TRACES, Bench, unpack_traces
from .measure import Mode
from .postgres import Postgres, Unavailable
from .report import Report

# The exit status that tests/tools.sh gives a check whose tool cannot be had.
NOT_RUN = 77


@dataclass(frozen=True)
class Part:
    run: Callable[[Bench], None]
    # It has a bar against PostgreSQL.
    postgres: bool = False
    # It has a bar on `costs` that needs neither PostgreSQL nor a clock. `--counts` then runs it by
    # default, and so CI judges it.
    counts: bool = False


PARTS = {
    "everyday": Part(everyday.run, counts=True),
    "reset": Part(everyday.reset),
    "fit": Part(fit.run, counts=True),
    "cycle": Part(cycle.run, postgres=True, counts=True),
    "chunks": Part(chunks.run, counts=True),
    "traces": Part(traces.speed, postgres=True),
    "memory": Part(traces.memory, postgres=True),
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
                      help="put the tables and the charts into docs/")
    mode.add_argument("--counts", dest="mode", action="store_const", const=Mode.COUNTS,
                      help="count instructions, without PostgreSQL or a clock; "
                           "by default, in the parts that then have a bar")
    mode.add_argument("--smoke", dest="mode", action="store_const", const=Mode.SMOKE,
                      help="run each loop once, without PostgreSQL; judge only growth and threads")
    parser.set_defaults(mode=Mode.FULL)
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}")
    options.parts = options.parts or [name for name, part in PARTS.items()
                                      if part.counts or options.mode is not Mode.COUNTS]
    return options


def main() -> int:
    options, report = parse(), Report()
    # `run` gives the reason if it could not build `fit`.
    no_fit = os.environ.get("NO_FIT") if "fit" in options.parts else None
    if no_fit and options.write:
        sys.exit(f"--write needs the part fit, but {no_fit}")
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
                           "*** No bar against it is checked. Set PG_PREFIX to its folder.")
                if options.write:
                    sys.exit(f"{warning}\n--write needs it, or the docs would lose its figures.")
                print(warning)
        bench = Bench(report, unpack_traces(folder, POSTGRES_TRACES),
                      unpack_traces(folder, FIRMWARE_TRACES, "firmware"), postgres, options.mode)
        machine.describe(bench)
        for part in parts:
            part.run(bench)
    if options.write:
        report.write()
    elif options.mode is Mode.SMOKE:
        report.pages()  # Fails if a table has lost its place in the docs.
    print(warning, *(f"MISSED {miss}" for miss in report.missed), sep="\n")
    print(f"bars: {report.held} hold, {len(report.missed)} missed, "
          f"{len(report.unchecked)} not checked")
    if report.missed:
        return 1
    if no_fit:
        return NOT_RUN
    if options.mode is Mode.COUNTS and not report.held:
        sys.exit("no bar was judged")
    return 0


sys.exit(main())
