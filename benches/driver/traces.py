"""PostgreSQL's traces: their speed, and their peak memory."""

from functools import partial

from .bench import COUNTED_PASSES, TIMED_PASSES, Bench, passes, program
from .measure import ABSENT, Cost, Work, costs, figures, geometric_mean
from .report import number

NAMES = {
    "memcx-recycle": "memcx on Recycle",
    "memcx": "memcx on Malloc",
    "postgres": "PostgreSQL",
    "mimalloc": "mimalloc",
    "glibc": "glibc",
}


def _judge(bench: Bench, what: str, ratios: dict[str, float], each: float, mean: float) -> None:
    for trace, ratio in ratios.items():
        bench.report.bar(f"{what}, `{trace}`", "PostgreSQL", ratio, each)
    overall = geometric_mean(ratios.values())
    bench.report.bar(f"{what}, geometric mean", "PostgreSQL", overall, mean)


def speed(bench: Bench) -> None:
    works = {}
    for trace, path in bench.traces.items():
        for who in NAMES:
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
    ratios = {t: ours[t].instructions / cost["postgres"][t].instructions for t in ours}
    _judge(bench, "instructions", ratios, each=0.80, mean=0.65)
    for peer, bar in ("postgres", 0.75), ("mimalloc", 0.90):
        ratio = geometric_mean([ours[t].ns / cost[peer][t].ns for t in ours])
        report.bar("time, geometric mean", NAMES[peer], ratio, bar)
    report.bars("traces-bars")


def memory(bench: Bench) -> None:
    postgres, traces = bench.postgres, bench.traces
    ours = {t: figures(program("replay", "verify", traces[t], 1))["peak"] for t in traces}
    theirs = {t: figures(postgres.replay(traces[t], 1))["peak"] if postgres else ABSENT
              for t in traces}
    bench.report.table("memory", ["peak, KiB", *(f"`{t}`" for t in traces)], (
        [name, *(number(peak / 1024, 1) for peak in peaks.values())]
        for name, peaks in (("memcx", ours), ("PostgreSQL", theirs))))
    _judge(bench, "peak", {t: ours[t] / theirs[t] for t in traces}, each=1.01, mean=0.91)
    bench.report.bars("memory-bars")
