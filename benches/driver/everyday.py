"""Ordinary code, written as the README says: `&Context`, the collections and default sizes."""

from functools import partial

from .bench import Bench, program
from .measure import Work, costs, geometric_mean
from .report import number

KINDS = {"bump": "Bump", "set": "AllocSet"}
PEERS = ("bumpalo", "bump-scope")
COUNTED, TIMED = 20, 10

# What a round of each case does.
CASES = {
    "values": "`alloc` 100 values of 32 B",
    "megabyte": "`alloc` 1 MiB of them",
    "buffers": "`alloc_layout` 100 buffers of 512 B",
    "strs": "`alloc_str` 100 words",
    "format": "`alloc_fmt` 100 names",
    "short-lists": "`push` 6 items on each of 50 `Vec`s",
    "long-list": "`push` 1,000 items on a `Vec`",
    "resize": "`resize` a `Vec` to 4,096 B",
    "push-char": "`push` 1,000 characters on a `String`",
    "push-str": "`push_str` 1,000 words",
    "extend": "`extend` a `Vec` by 10 items, 100 times",
    "extend-from-slice": "`extend_from_slice` 1,000 words",
    "boxes": "make and drop 100 `Box`es of 32 B",
}

RESETS = {
    "bump-malloc": "Bump on `Malloc`",
    "set-malloc": "AllocSet on `Malloc`",
    "bump": "Bump on `Recycle`",
    "set": "AllocSet on `Recycle`",
    "bumpalo": "bumpalo",
}


def _work(who: str, case: str) -> Work:
    return Work(partial(program, "everyday", who, case), COUNTED, TIMED)


def run(bench: Bench) -> None:
    report, everyone = bench.report, [*KINDS, *PEERS]
    cost = costs({(who, case): _work(who, case) for case in CASES for who in everyone},
                 bench.mode.untimed())

    # Ratios, since some cases call `memcpy`, whose cost depends on the C library.
    ratios = {kind: {case: cost[kind, case].instructions
                     / min(cost[peer, case].instructions for peer in PEERS) for case in CASES}
              for kind in KINDS}
    means = {kind: geometric_mean(ratios[kind].values()) for kind in KINDS}

    head = ["instructions for a round", *KINDS.values(), *PEERS,
            *(f"{kind}'s ratio" for kind in KINDS.values())]
    rows = [[name, *(number(cost[who, case].instructions) for who in everyone),
             *(number(ratios[kind][case], 2) for kind in KINDS)] for case, name in CASES.items()]
    rows.append(["geometric mean", *[""] * len(everyone), *(number(m, 2) for m in means.values())])
    report.table("everyday", head, rows)
    bench.judge("everyday", {f"{case}, {name} over the better peer": ratios[kind][case]
                             for kind, name in KINDS.items() for case in CASES})


def reset(bench: Bench) -> None:
    """The case `megabyte` in time, which shows the page faults that no count of instructions has."""
    cost = costs({who: _work(who, "megabyte") for who in RESETS}, bench.mode)
    bench.report.table("reset", ["a round of 1 MiB", "µs", "over bumpalo's: time", "instructions"], (
        [name, number(cost[who].ns / 1000, 1), number(cost[who].ns / cost["bumpalo"].ns, 2),
         number(cost[who].instructions / cost["bumpalo"].instructions, 2)]
        for who, name in RESETS.items()))
