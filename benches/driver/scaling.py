"""Two checks that need no peer and no clock, so a smoke run makes them in full."""

from .bench import Bench, program
from .measure import each, figures, sections
from .report import number

SIZES = (1000, 10_000, 100_000)

# The most that a cost may rise over that of the smallest size.
FLAT = 1.25

GROWTH = {
    "siblings": "contexts: create, delete one by one",
    "wide": "contexts under one parent: create, report, check, reset",
    "deep": "contexts in a chain: the same",
    "move": "contexts: move",
    "set": "chunks: AllocSet",
    "merging": "chunks: AllocSet that merges, under a limit",
    "slab": "chunks: Slab",
    "gen": "chunks: Generation",
    "bump": "chunks: Bump",
    "large": "chunks with a block each: AllocSet",
}

WARM_UP, REQUESTS = 60, 10_000


def growth(bench: Bench) -> None:
    sizes = ",".join(map(str, SIZES))
    counts = each(sections, {case: program("growth", case, sizes) for case in GROWTH})
    rows = []
    for case, name in GROWTH.items():
        cost = [count / n for count, n in zip(counts[case], SIZES, strict=True)]
        if max(cost) > FLAT * cost[0]:
            bench.gate.fail(f"{name}: the cost of each grows {max(cost) / cost[0]:.2f} times")
        rows.append([name, *map(number, cost)])
    bench.report.table("growth", ["instructions for each", *map(number, SIZES)], rows)


def threads(bench: Bench) -> None:
    bare, cached = (figures(program("threads", who, WARM_UP, REQUESTS))
                    for who in ("arena", "recycle"))
    if not (bare["after"] and cached["warm"]):
        raise SystemExit("the counting lock does not count")
    if cached["after"]:
        bench.gate.fail(f"Recycle took {number(cached['after'])} locks after the warm-up")
    head = ["locks taken", f"first {WARM_UP} requests", f"next {REQUESTS:,}"]
    bench.report.table("threads", head, [
        ["on the arena", number(bare["warm"]), number(bare["after"])],
        ["on `Recycle` over the arena", number(cached["warm"]), number(cached["after"])]])
