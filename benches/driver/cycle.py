"""Create a context, allocate, delete it."""

from functools import partial

from .bench import Bench, program
from .chart import chart
from .measure import Cost, Work, costs
from .report import number

ROWS = {0: "no allocation", 100: "100 bytes", 10000: "10,000 bytes"}
COUNTED, TIMED = 50_000, 200_000

# Those that keep released blocks come first.
NAMES = {
    "memcx-recycle": "memcx on Recycle",
    "postgres-cached": "PostgreSQL",
    "apr": "APR pools",
    "memcx": "memcx on Malloc",
    "postgres": "PostgreSQL, no cache",
    "talloc": "talloc",
    "talloc-pool": "talloc_pool",
    "bumpalo": "bumpalo",
    "bump-scope": "bump-scope",
    "floor": "bare malloc and free",
}


def run(bench: Bench) -> None:
    works = {}
    for who in NAMES:
        for size in ROWS:
            if not who.startswith("postgres"):
                loop = partial(program, "micro", who, f"cycle{size}")
            elif bench.postgres:
                loop = partial(bench.postgres.cycle, who == "postgres-cached", size)
            else:
                continue
            works[who, size] = Work(loop, COUNTED, TIMED)
    taken, report = costs(works, bench.mode), bench.report
    cost = {who: [taken.get((who, size), Cost()) for size in ROWS] for who in NAMES}

    head = [f"{row}: {unit}" for row in ROWS.values() for unit in ("instr.", "ns")]
    report.table("cycle", ["", *head], (
        [name, *(cell for c in cost[who] for cell in (number(c.instructions), number(c.ns, 1)))]
        for who, name in NAMES.items()))
    report.charts["performance.svg"] = chart(
        "Instructions to create a context, allocate and delete it", list(ROWS.values()),
        {name: [c.instructions for c in cost[who]] for who, name in NAMES.items()})

    def ratios(who: str, peer: str) -> list[float]:
        return [ours.instructions / theirs.instructions
                for ours, theirs in zip(cost[who], cost[peer])]

    pairs = ("memcx-recycle", "postgres-cached"), ("memcx", "floor"), ("memcx", "bumpalo")
    report.table("cycle-ratios", ["instructions of", "over those of", *ROWS.values()], (
        [NAMES[who], NAMES[peer], *(number(ratio, 2) for ratio in ratios(who, peer))]
        for who, peer in pairs), labels=2)

    # The cost of `malloc` depends on the C library, so a figure that includes it is a ratio.
    gated = {}
    for row, recycled, fresh, floor in zip(ROWS.values(), cost["memcx-recycle"], cost["memcx"],
                                           cost["floor"]):
        gated[f"on Recycle, {row}"] = recycled.instructions
        gated[f"on Malloc, {row}, over bare malloc and free"] = (
            fresh.instructions / floor.instructions)
    bench.judge("cycle", gated)
