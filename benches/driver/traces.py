"""PostgreSQL's traces: their speed, and their peak memory."""

from functools import partial

from .bench import COUNTED_PASSES, TIMED_PASSES, Bench, passes, program
from .measure import ABSENT, Cost, Mode, Work, costs, figures
from .report import number

NAMES = {
    "memcx-recycle": "memcx on Recycle",
    "memcx": "memcx on Malloc",
    "postgres": "PostgreSQL",
    "mimalloc": "mimalloc",
    "glibc": "glibc",
}


def speed(bench: Bench) -> None:
    works = {}
    for trace, path in bench.traces.items():
        for who in ["memcx-recycle"] if bench.mode is Mode.COUNTS else NAMES:
            if who != "postgres":
                works[who, trace] = passes("replay", who, path)
            elif bench.postgres:
                replay = partial(bench.postgres.replay, path)
                works[who, trace] = Work(replay, COUNTED_PASSES, TIMED_PASSES)
    taken, report = costs(works, bench.mode), bench.report
    cost = {who: {t: taken.get((who, t), Cost()) for t in bench.traces} for who in NAMES}

    head = [cell for trace in bench.traces for cell in (f"`{trace}`: instr.", "ns")]
    report.table("traces", ["", *head], (
        [name, *(cell for c in cost[who].values()
                 for cell in (number(c.instructions, 1), number(c.ns, 2)))]
        for who, name in NAMES.items()))

    ours = cost["memcx-recycle"]
    bench.report.ratios("traces-ratios", "memcx's", bench.traces, {
        "instructions over PostgreSQL's":
            [ours[t].instructions / cost["postgres"][t].instructions for t in ours],
        **{f"time over {NAMES[peer]}'s": [ours[t].ns / cost[peer][t].ns for t in ours]
           for peer in ("postgres", "mimalloc")}})
    bench.judge("traces", {f"{t}, instructions on Recycle": ours[t].instructions for t in ours})


def memory(bench: Bench) -> None:
    postgres, traces = bench.postgres, bench.traces
    ours = {t: figures(program("replay", "verify", traces[t], 1))["peak"] for t in traces}
    theirs = {t: figures(postgres.replay(traces[t], 1))["peak"] if postgres else ABSENT
              for t in traces}
    bench.report.table("memory", ["peak, KiB", *(f"`{t}`" for t in traces)], (
        [name, *(number(peak / 1024, 1) for peak in peaks.values())]
        for name, peaks in (("memcx", ours), ("PostgreSQL", theirs))))
    bench.report.ratios("memory-ratios", "memcx's", bench.traces,
                        {"peak over PostgreSQL's": [ours[t] / theirs[t] for t in ours]})
    bench.judge("memory", {f"{t}, bytes at the peak": ours[t] for t in ours})
