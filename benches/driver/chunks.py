"""Small chunks, on a known kind and through `&Context`."""

from functools import partial

from .bench import Bench, program
from .measure import Cost, Work, costs
from .report import number

KINDS = {"bump": "Bump", "set": "AllocSet", "slab": "Slab", "gen": "Generation"}

# Each case's name, its kinds with their bars, and its peers. The bars are against the best peer.
CASES = {
    "fill": ("fill and reset", {"bump": 0.80, "set": 1.00}, ["bumpalo", "bump-scope"]),
    "churn": ("free and allocate", {"set": 0.70, "slab": 0.80, "gen": 0.80}, ["mimalloc", "glibc"]),
}


def _cells(cost: Cost) -> list[str]:
    return [number(cost.instructions, 1), number(cost.ns, 2)]


def run(bench: Bench) -> None:
    works = {(case, who): Work(partial(program, "micro", who, case), 200, 2000, ops=1000)
             for case, (_, kinds, peers) in CASES.items()
             for who in [*kinds, *(f"{kind}-any" for kind in kinds), *peers]}
    cost, report, rows = costs(works, bench.mode), bench.report, []
    for case, (name, kinds, peers) in CASES.items():
        least, best = min((cost[case, peer].instructions, peer) for peer in peers)
        for kind, bar in kinds.items():
            known, hidden = cost[case, kind], cost[case, f"{kind}-any"]
            rows.append([name, KINDS[kind], *_cells(known), *_cells(hidden)])
            report.bar(f"{name}, {KINDS[kind]}", best, known.instructions / least, bar)
        rows += [[name, peer, *_cells(cost[case, peer]), "", ""] for peer in peers]
    head = ["work", "", "instr.", "ns", "through `&Context`: instr.", "ns"]
    report.table("chunks", head, rows, labels=2)
    report.bars("chunks-bars")
