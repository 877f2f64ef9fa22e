"""The firmware traces on 32 bits: the smallest arena for each, and the speed in a tight one."""

from .bench import Bench, passes, program
from .chart import chart
from .measure import ABSENT, Mode, costs, each, figures, geometric_mean
from .report import number

HEAPS = ("memcx", "talc", "rlsf", "linked_list_allocator")

# The heaps that the ratios are about.
JUDGED = HEAPS[:2]

# A smoke run searches for no size, and replays in an arena that holds any of the traces.
AMPLE = 1 << 20


def run(bench: Bench) -> None:
    report, traces, smoke = bench.report, bench.firmware, bench.mode is Mode.SMOKE
    searched = {Mode.FULL: HEAPS, Mode.COUNTS: JUDGED, Mode.SMOKE: ()}[bench.mode]
    found = each(figures, {(who, t): program("fit", who, traces[t], "smallest", 1)
                           for who in searched for t in traces})

    def kib(who: str, figure: str) -> dict[str, float]:
        return {t: found.get((who, t), {}).get(figure, ABSENT) / 1024 for t in traces}

    def tight(trace: str) -> int:
        """A quarter more than the hungrier heap needs, so that both survive."""
        return AMPLE if smoke else int(max(found[who, trace]["arena"] for who in JUDGED)) * 5 // 4

    cost = costs({(who, t): passes("fit", who, traces[t], tight(t))
                  for who in (HEAPS if smoke else JUDGED) for t in traces}, bench.mode.untimed())
    arena = {who: kib(who, "arena") for who in HEAPS}
    speed = {who: {t: cost[who, t].instructions for t in traces} for who in JUDGED}

    for name, unit, rows in (
            ("fit", "smallest arena, KiB", arena | {"live at the peak": kib("memcx", "peak")}),
            ("fit-speed", "instructions", speed)):
        report.table(name, [unit, *(f"`{t}`" for t in traces)], (
            [who, *(number(value, 1) for value in row.values())] for who, row in rows.items()))
    report.charts["fit.svg"] = chart(
        "KiB in the smallest arena that serves each trace", list(traces),
        {who: list(row.values()) for who, row in arena.items()}, one_scale=False, places=1)

    ratios = {what: [taken["memcx"][t] / taken["talc"][t] for t in traces]
              for what, taken in (("smallest arena", arena), ("instructions", speed))}
    report.ratios("fit-ratios", "over talc's", traces, ratios)
    # Any small change moves one trace's smallest arena by about 4%, and its instructions with it,
    # since they are counted in an arena of about that size. So only the means are judged.
    bench.judge("fit", {f"{what} over talc's, geometric mean": geometric_mean(row)
                        for what, row in ratios.items()})
