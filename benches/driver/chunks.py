"""Small chunks, on a known kind and through `&Context`."""

from functools import partial

from .bench import Bench, program
from .measure import Cost, Work, costs
from .report import number

KINDS = {"bump": "Bump", "set": "AllocSet", "slab": "Slab", "gen": "Generation"}

# Each case's name, its kinds and its peers.
CASES = {
    "fill": ("fill and reset", ["bump", "set"], ["bumpalo", "bump-scope"]),
    "churn": ("free and allocate", ["set", "slab", "gen"], ["mimalloc", "glibc"]),
}


def _cells(cost: Cost) -> list[str]:
    return [number(cost.instructions, 1), number(cost.ns, 2)]


def run(bench: Bench) -> None:
    works = {(case, who): Work(partial(program, "micro", who, case), 200, 2000, ops=1000)
             for case, (_, kinds, peers) in CASES.items()
             for who in [*kinds, *(f"{kind}-any" for kind in kinds), *peers]}
    cost, rows, gated = costs(works, bench.mode), [], {}
    for case, (name, kinds, peers) in CASES.items():
        for kind in kinds:
            known, hidden = cost[case, kind], cost[case, f"{kind}-any"]
            rows.append([name, KINDS[kind], *_cells(known), *_cells(hidden)])
            gated[f"{name}, {KINDS[kind]}"] = known.instructions
            gated[f"{name}, {KINDS[kind]} through &Context"] = hidden.instructions
        rows += [[name, peer, *_cells(cost[case, peer]), "", ""] for peer in peers]
    head = ["work", "", "instr.", "ns", "through `&Context`: instr.", "ns"]
    bench.report.table("chunks", head, rows, labels=2)
    bench.judge("chunks", gated)
