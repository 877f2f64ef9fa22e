"""Ordinary code, written as the README says: `&Context`, the collections and default sizes."""

from functools import partial

from .bench import Bench, program
from .measure import Work, costs, geometric_mean
from .report import number

KINDS = {"bump": "Bump", "set": "AllocSet"}
PEERS = ("bumpalo", "bump-scope")
COUNTED, TIMED = 20, 10

# What a round of each case does, and the bar for a Bump. A case with no bar is not in the means.
CASES = {
    "values": ("`alloc` 100 values of 32 B", 1.25),
    "megabyte": ("`alloc` 1 MiB of them", 1.25),
    "buffers": ("`alloc_layout` 100 buffers of 512 B", 2.50),
    "strs": ("`alloc_str` 100 words", 1.25),
    "format": ("`alloc_fmt` 100 names", 1.25),
    "short-lists": ("`push` 6 items on each of 50 `Vec`s", 1.25),
    "long-list": ("`push` 1,000 items on a `Vec`", 1.25),
    "resize": ("`resize` a `Vec` to 4,096 B", 1.25),
    "push-char": ("`push` 1,000 characters on a `String`", 1.25),
    "push-str": ("`push_str` 1,000 words", 1.25),
    "extend": ("`extend` a `Vec` by 10 items, 100 times", None),
    "extend-from-slice": ("`extend_from_slice` 1,000 words", None),
    "boxes": ("make and drop 100 `Box`es of 32 B", None),
}
MEANS = {"bump": 1.00, "set": 1.10}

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

    def ratio(kind: str, case: str) -> float:
        return cost[kind, case].instructions / min(cost[p, case].instructions for p in PEERS)

    rows = []
    for case, (name, bar) in CASES.items():
        judged = ["", ""] if bar is None else [
            number(bar, 2), report.judge(f"{name}, on a Bump", ratio("bump", case), bar)]
        rows.append([name, *(number(cost[who, case].instructions) for who in everyone),
                     number(ratio("bump", case), 2), *judged])
    head = ["instructions for a round", *KINDS.values(), *PEERS, "Bump's ratio", "bar", "result"]
    report.table("everyday", head, rows)

    for kind, mean in MEANS.items():
        ratios = [ratio(kind, case) for case, (_, bar) in CASES.items() if bar is not None]
        report.bar(f"{KINDS[kind]}, geometric mean", "the better peer in each case",
                   geometric_mean(ratios), mean)
    report.bars("everyday-bars")


def reset(bench: Bench) -> None:
    """The case `megabyte` in time, which shows the page faults that no count of instructions has."""
    cost = costs({who: _work(who, "megabyte") for who in RESETS}, bench.mode)
    bench.report.table("reset", ["a round of 1 MiB", "µs", "over bumpalo's: time", "instructions"], (
        [name, number(cost[who].ns / 1000, 1), number(cost[who].ns / cost["bumpalo"].ns, 2),
         number(cost[who].instructions / cost["bumpalo"].instructions, 2)]
        for who, name in RESETS.items()))
