"""Measures memcx beside its peers. Exits with 1 if a bar is missed."""

import argparse
import sys
import tempfile
from pathlib import Path

from . import chunks, cycle, layouts, machine, scaling, traces
from .bench import Bench, unpack_traces
from .postgres import Postgres, Unavailable
from .report import Report

PARTS = {
    "cycle": cycle.run,
    "chunks": chunks.run,
    "traces": traces.speed,
    "memory": traces.memory,
    "layouts": layouts.run,
    "growth": scaling.growth,
    "threads": scaling.threads,
}
WITH_POSTGRES = {"cycle", "traces", "memory"}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("benches/run", description=__doc__,
                                     epilog="PG_PREFIX names the folder of PostgreSQL 18.")
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"any of {', '.join(PARTS)}; all by default")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--write", action="store_true",
                      help="put the tables and the chart into docs/")
    mode.add_argument("--smoke", action="store_true",
                      help="run each loop once, without PostgreSQL; judge only growth and threads")
    options = parser.parse_args()
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]}")
    options.parts = options.parts or list(PARTS)
    return options


def main() -> int:
    options, report = parse(), Report()
    postgres, warning = None, ""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o711)  # PostgreSQL may run as another user.
        if not options.smoke and (options.write or WITH_POSTGRES & set(options.parts)):
            try:
                postgres = Postgres(folder / "postgres")
            except Unavailable as why:
                warning = (f"\n*** POSTGRESQL 18 IS NOT MEASURED: {why}.\n"
                           "*** No bar against it is checked. Set PG_PREFIX to its folder.")
                if options.write:
                    sys.exit(f"{warning}\n--write needs it, or the docs would lose its figures.")
                print(warning)
        bench = Bench(report, unpack_traces(folder), postgres, options.smoke)
        machine.describe(bench)
        for part in options.parts:
            PARTS[part](bench)
    if options.write:
        report.write()
    elif options.smoke:
        report.page()  # Fails if a table has lost its place in the docs.
    print(warning, *(f"MISSED {miss}" for miss in report.missed), sep="\n")
    print(f"bars: {report.held} hold, {len(report.missed)} missed, "
          f"{len(report.unchecked)} not checked")
    return 1 if report.missed else 0


sys.exit(main())
