"""Runs one measured program, natively or under callgrind."""

import math
import subprocess
import tempfile
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Taken = TypeVar("Taken")
Figures = dict[str, float]

# Many short timed runs are likelier than a few long ones to meet a quiet moment.
ROUNDS = 20

# Stands for a figure that this run did not take, and carries through arithmetic.
ABSENT = math.nan

# Runs the program behind a prefix, which is empty or starts callgrind, and returns its output.
Program = Callable[[Sequence[str]], str]


class Mode(Enum):
    """What a run takes of each work."""

    SMOKE = auto()  # Nothing: it only sees that the work runs.
    COUNTS = auto()  # Instructions.
    FULL = auto()  # Instructions and time.

    def untimed(self) -> "Mode":
        """The mode for a part that shows no times."""
        return Mode.COUNTS if self is Mode.FULL else self


def geometric_mean(ratios: Collection[float]) -> float:
    """Unlike the library's, it carries `ABSENT` through."""
    return math.pow(math.prod(ratios), 1 / len(ratios))


def output(*command: object, stdin: str = "", user: int | None = None, cwd: str = ".") -> str:
    """The command's output. If it fails, so does the run."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, cwd=cwd,
                          user=user, group=user, extra_groups=None if user is None else [])
    if done.returncode:
        raise SystemExit(f"{done.stderr[-3000:]}\nfailed: {' '.join(words)}")
    return done.stdout


def rust_release() -> str:
    return output("rustc", "--version").split()[1]


def figures(program: Program) -> Figures:
    """The `name=value` words that the program prints."""
    return {name: float(value) for name, value in (w.split("=") for w in program([]).split())}


def sections(program: Program) -> list[int]:
    """The instructions between each `count_begin` and its `count_end`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o733)  # PostgreSQL may run as another user.
        program(["valgrind", "-q", "--vgdb=no", "--tool=callgrind",
                 f"--callgrind-out-file={folder}/dump",
                 "--zero-before=count_begin", "--dump-before=count_end"])
        dumps = sorted(folder.glob("dump.*"), key=lambda path: int(path.suffix[1:]))
        counts = [int(path.read_text().rsplit("totals:", 1)[1]) for path in dumps]
    if not counts:
        raise SystemExit("callgrind saw no counted section")
    return counts


def each(take: Callable[[Program], Taken], programs: Mapping[Key, Program]) -> dict[Key, Taken]:
    """Runs two programs at a time, so it is for figures that do not depend on the load."""
    with ThreadPoolExecutor(2) as pool:
        return dict(zip(programs, pool.map(take, programs.values())))


@dataclass(frozen=True)
class Work:
    """A program that takes a number of repetitions, and how many to count and to time."""

    program: Callable[[int], Program]
    counted: int
    timed: int
    # The operations in one repetition, for a program that has only one section.
    ops: int = 1


@dataclass(frozen=True)
class Cost:
    """For one operation."""

    instructions: float = ABSENT
    ns: float = ABSENT


def costs(works: Mapping[Key, Work], mode: Mode) -> dict[Key, Cost]:
    """Counts and times each work, as far as the mode asks."""
    once = each(figures, {key: work.program(1) for key, work in works.items()})
    if mode is Mode.SMOKE:
        return {key: Cost() for key in works}
    counts = each(sections, {key: work.program(work.counted) for key, work in works.items()})
    # The rounds interleave the works, since a machine's speed drifts.
    rounds = [{key: figures(work.program(work.timed)) for key, work in works.items()}
              for _ in range(ROUNDS if mode is Mode.FULL else 0)]
    result = {}
    for key, work in works.items():
        ns = min((taken[key]["ns"] for taken in rounds), default=ABSENT)
        if ops := once[key].get("ops"):
            # A replay has a section for each pass, and the first is the warm-up.
            warm = counts[key][1:]
            result[key] = Cost(sum(warm) / len(warm) / ops, ns)
        else:
            [count] = counts[key]
            result[key] = Cost(count / work.counted / work.ops, ns / work.ops)
    return result
