"""Makes the tables of docs/bare-metal.md and docs/c.md from what `targets/measure` has counted, and
judges them.

usage: tables.py FOLDER [--record | --write]
"""

import re
import sys
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean

from benches.driver.gate import Gate
from benches.driver.measure import geometric_mean, rust_release
from benches.driver.report import Report, number

# The figures of one opt-level, by the words that name each.
Raw = dict[tuple[str, ...], float]
# Works out a figure from those.
Figure = Callable[[Raw], float]

LEVELS = ("3", "z")
KINDS = ("AllocSet", "Bump", "Slab", "Generation")
PEERS = ("talc", "rlsf", "linked_list_allocator")

# The patterns of the program `shared` that have several values live.
SEVERAL = ("queue", "batch", "random")

# The most that a cost may rise with ten times the processes.
FLAT = 1.25

# What each image in flash/ has. Those of the peers are not judged.
FIRMWARE = {
    "firmware_talc": "on talc and `alloc`",
    "firmware": "on memcx, with a child for each message",
    "firmware_shared": "in a shared context",
    "firmware_router": "on `alloc`, through the router",
}
LEAST = {
    **{peer: peer for peer in PEERS},
    "bump": "`Bump` on a `Buffer`",
    "bump_fuller": "the same with a limit and a `Vec`",
    "bump_arena": "`Bump` on a `StaticArena`",
    "alloc_set": "`AllocSet` on a `StaticArena`, with a child",
    "alloc_set_fuller": "`AllocSet` on a `StaticArena`, with a limit and a `Vec`",
    "shared": "a shared `AllocSet` on a `StaticArena`, with a child and a limit",
}


def read(path: Path) -> Raw:
    lines = (line.split("\t") for line in path.read_text().splitlines())
    return {tuple(name): float(value) for *name, value in lines}


def over(combine: Callable[[list[float]], float], *start: str) -> Figure:
    """Combines the figures whose names start with these words."""
    def figure(raw: Raw) -> float:
        values = [value for name, value in raw.items() if name[:len(start)] == start]
        if not values:
            raise SystemExit(f"no program printed the figure '{' '.join(start)}'")
        return combine(values)
    return figure


def most(*start: str) -> Figure:
    return over(max, *start)


def ratio(ours: Figure, theirs: Figure) -> Figure:
    return lambda raw: ours(raw) / theirs(raw)


class Tables:
    def __init__(self, folder: Path) -> None:
        self.raw = {level: read(folder / f"{level}.tsv") for level in LEVELS}
        self.report = Report("bare-metal.md", "c.md")
        self.gated: dict[str, float] = {}

    def words(self, *start: str) -> Iterable[str]:
        """Each word that follows these in the name of a figure."""
        at = len(start)
        return dict.fromkeys(name[at] for name in self.raw["3"] if name[:at] == start)

    def cell(self, figure: Figure, gate: str | None = None, places: int = 0) -> str:
        """The figure at both levels. With `gate`, each is judged under that name."""
        values = {level: figure(raw) for level, raw in self.raw.items()}
        if gate:
            self.gated |= {f"{gate}, at {level}": value for level, value in values.items()}
        return " / ".join(number(value, places) for value in values.values())

    def size(self, figure: Figure, gate: str) -> str:
        """A size in memory, which no opt-level may change."""
        sizes = {figure(raw) for raw in self.raw.values()}
        if len(sizes) > 1:
            raise SystemExit(f"{gate}: it depends on the opt-level")
        self.gated[gate] = sizes.pop()
        return number(self.gated[gate])


def tools(tables: Tables) -> None:
    lock = Path(__file__).with_name("Cargo.lock").read_text()
    locked = dict(re.findall(r'name = "(.*)"\nversion = "(.*)"', lock))
    peers = ", ".join(f"{peer} {locked[peer]}" for peer in PEERS)
    text = f"Built by Rust {rust_release()}, with LTO. The peers are {peers}."
    tables.report.text("tools", textwrap.fill(text, 100))


def calls(tables: Tables) -> None:
    sizes, rows = list(tables.words("longest", "private")), []
    for who in tables.words("longest"):
        def cell(figure: Figure, what: str) -> str:
            return tables.cell(figure, None if who in PEERS else f"{who}, {what}")

        rows.append([
            who if who in PEERS else f"{who} `AllocSet`",
            *(cell(most("longest", who, kib), f"longest call in {kib} KiB") for kib in sizes),
            *("" if who in PEERS else cell(most("hold", who, kib), f"longest hold in {kib} KiB")
              for kib in sizes),
            cell(over(geometric_mean, "mean", who), "mean call")])
    head = [f"{what}, {kib} KiB" for what in ("longest call", "longest hold") for kib in sizes]
    tables.report.table("calls", ["", *head, "mean call"], rows)


def kinds(tables: Tables) -> None:
    rows = [["longest call under `NO_GROW`",
             *(tables.cell(most("frozen", kind), f"{kind}, longest call under NO_GROW")
               for kind in KINDS)]]
    rows += [[f"bytes in the header of a {name}",
              *(tables.size(most("header", place, kind), f"{kind}, header bytes of a {name}")
                for kind in KINDS)]
             for place, name in (("child", "child"), ("root", "root"), ("shared", "shared context"))]
    static = tables.size(most("static"), "bytes of a static SharedContext")
    rows.append(["bytes of `.data` for a static `SharedContext`", *[static] * len(KINDS)])
    tables.report.table("kinds", ["", *(f"`{kind}`" for kind in KINDS)], rows)


def inspection(tables: Tables) -> None:
    counts = list(tables.words("usage"))
    tables.report.table("inspection", ["longest call, with this many", *counts], (
        [label, *(tables.cell(most(call, n), f"longest {call} with {n} {items}") for n in counts)]
        for call, items, label in (("usage", "holes", "holes: an arena's `usage`"),
                                   ("stats", "blocks", "blocks: `stats`, of any kind"))))


def request(tables: Tables) -> None:
    base = "linked_list_allocator"
    tables.report.table("request", ["", "mean request", f"over {base}'s"], (
        [who if who in PEERS else f"`{who}`",
         tables.cell(most("request", who), None if who in PEERS else f"{who}, mean request"),
         tables.cell(ratio(most("request", who), most("request", base)), places=2)]
        for who in tables.words("request")))


def shared(tables: Tables) -> None:
    def mean(patterns: Iterable[str], *start: str) -> Figure:
        return lambda raw: fmean(most(*start, pattern)(raw) for pattern in patterns)

    rows = []
    for work, label in ("box", "`Box`"), ("router", "router"):
        for setting in tables.words(work, "memcx"):
            for live, patterns in ("one", ["single"]), ("several", list(SEVERAL)):
                ours, theirs = (mean(patterns, work, who, setting) for who in ("memcx", "talc"))
                gate = f"shared {work}, {setting}, {live} live, mean pair"
                rows.append([label, setting, live, tables.cell(ours, gate), tables.cell(theirs),
                             tables.cell(ratio(ours, theirs), places=2)])
    head = ["work", "context", "values live", "memcx", "talc", "over talc's"]
    tables.report.table("shared", head, rows, labels=3)


def processes(tables: Tables) -> None:
    counts, rows = list(tables.words("processes")), []
    for what in tables.words("processes", counts[0]):
        few, many = (most("processes", count, what) for count in counts)
        if any(ratio(many, few)(raw) > FLAT for raw in tables.raw.values()):
            raise SystemExit(f"{what}: it grows with the number of processes")
        rows.append([what, tables.cell(few), tables.cell(many, f"processes, {what}")])
    head = ["with this many processes", *(number(int(count)) for count in counts)]
    tables.report.table("processes", head, rows)


def flash(tables: Tables) -> None:
    def cell(image: str) -> str:
        gate = None if image in (*PEERS, "firmware_talc") else f"bytes of flash, {image}"
        return tables.cell(lambda raw: most("flash", image)(raw) - most("flash", "empty")(raw), gate)

    for name, title, images in (("flash-firmware", "the firmware", FIRMWARE),
                                ("flash-least", "the least image", LEAST)):
        rows = ([label, cell(image)] for image, label in images.items())
        tables.report.table(name, [title, "bytes"], rows)


def c_calls(tables: Tables) -> None:
    peer, rows = "heap_4", []
    traces = list(tables.words("C", "mean", peer))
    for what, label, combine in (("longest", "longest call", max), ("mean", "mean call", geometric_mean),
                                 ("RAM", "least RAM, bytes", geometric_mean)):
        for who in tables.words("C", what):
            figure = over(combine, "C", what, who)
            if who != peer:
                tables.cell(figure, f"C, {who}, {label}")
            cells = [tables.cell(most("C", what, who, trace)) for trace in traces]
            cells.append(tables.cell(ratio(figure, over(combine, "C", what, peer)), places=2))
            # No build changes how much RAM it takes.
            rows.append([label, who, *(cell.split(" / ")[0] if what == "RAM" else cell for cell in cells)])
    head = ["figure", "context", *(f"`{trace}`" for trace in traces), f"over {peer}'s"]
    tables.report.table("c-calls", head, rows, labels=2)


def c_flash(tables: Tables) -> None:
    def flash_of(image: str) -> Figure:
        return lambda raw: most("C", "flash", image)(raw) - most("C", "flash", "nothing")(raw)

    def stack_of(who: str) -> str:
        return tables.cell(most("C", "stack", who))

    tables.report.table("c-flash", ["bytes", "flash", "stack"], [
        ["`init`, `create`, `alloc`, `realloc` and `free`",
         tables.cell(flash_of("five"), "C, bytes of flash, five functions"), stack_of("shared")],
        ["every function", tables.cell(flash_of("all"), "C, bytes of flash, every function"), ""],
        ["heap_4", tables.cell(flash_of("heap_4")), stack_of("heap_4")]])


def main() -> int:
    folder, *options = sys.argv[1:]
    tables = Tables(Path(folder))
    for part in tools, calls, kinds, inspection, request, shared, processes, flash, c_calls, c_flash:
        part(tables)
    tables.report.pages()  # Fails if a table has lost its place in the docs.
    gate = Gate(rust_release(), record=bool(options))
    gate.judge(Path(__file__).with_name("recorded.txt"), tables.gated)
    if options == ["--write"]:
        tables.report.write()
    return gate.finish()


if __name__ == "__main__":
    sys.exit(main())
