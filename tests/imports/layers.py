"""usage: layers.py SRC

Checks that imports run one way between the layers, that none goes through lib.rs, and that no
circle of imports crosses a folder.
"""

import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from paths import Mention, Names, mentions

# Lowest first. A module may import from itself and from those before it.
LAYERS = ["base", "engine", "lock", "source", "raw", "kind", "config", "tree", "context", "handle", "inspect",
          "collections", "pool", "typed", "owned", "shared", "router", "palloc", "capi",
          "allocator", "testing"]


@dataclass(frozen=True)
class File:
    path: PurePosixPath
    mentions: list[Mention]


class Crate:
    """Every file but lib.rs, which may import anything, by its module's path."""

    def __init__(self, sources: Mapping[str, str]) -> None:
        self.files = {
            tuple(name.removesuffix(".rs").removesuffix("/mod").split("/")):
                File(PurePosixPath(name), list(mentions(text)))
            for name, text in sorted(sources.items()) if name != "lib.rs"}

    def absolute(self, module: Names, mention: Mention) -> Names | None:
        """The path from the crate's root, if it starts at one of the crate's modules."""
        here, path = module + mention.inside, mention.path
        if path[0] == "crate":
            return path[1:]
        if path[0] not in ("self", "super") and here + path[:1] not in self.files:
            return None
        while path and path[0] in ("self", "super"):
            here, path = here[:-1] if path[0] == "super" else here, path[1:]
        return here + path

    def home(self, path: Names) -> Names:
        """The file that defines a path, behind any `use` that passes it on. () is lib.rs."""
        module = path
        while module and module not in self.files:
            module = module[:-1]
        rest = path[len(module):]
        for mention in self.files[module].mentions if module and rest else []:
            if mention.name == rest[0] and not mention.inside:
                origin = self.absolute(module, mention)
                if origin and origin[:len(module) + 1] != path[:len(module) + 1]:
                    return self.home(origin + rest[1:]) or module
        return module

    def imports(self, module: Names) -> Iterator[tuple[Mention, Names]]:
        for mention in self.files[module].mentions:
            if (path := self.absolute(module, mention)) is not None:
                yield mention, path


def _against_the_layers(crate: Crate, layers: Sequence[str]) -> Iterator[str]:
    for module, file in crate.files.items():
        if module[0] not in layers:
            yield f"{file.path}: `{module[0]}` is not in the list of layers"
            continue
        for mention, path in crate.imports(module):
            place = f"{file.path}:{mention.line}: `{'::'.join(mention.path)}`"
            if path[:1] not in crate.files:
                yield f"{place} goes through lib.rs"
            elif path[0] in layers[layers.index(module[0]) + 1:]:
                yield f"{place} is above `{module[0]}`"


def _route(graph: Mapping[Names, set[Names]], start: Names, goal: Names) -> list[Names]:
    """A shortest one, or none."""
    routes, seen = deque([[start]]), {start}
    while routes:
        route = routes.popleft()
        if route[-1] == goal:
            return route
        routes.extend([*route, step] for step in sorted(graph[route[-1]] - seen))
        seen |= graph[route[-1]]
    return []


def _circles(crate: Crate) -> Iterator[str]:
    # A `pub use` of a module's own part uses nothing: `home` leads its users to that part.
    graph = {module: {crate.home(path) for mention, path in crate.imports(module)
                      if not (mention.exported and path[:len(module)] == module)} - {()}
             for module in crate.files}
    told: set[Names] = set()
    for module, file in crate.files.items():
        for target in sorted(graph[module]):
            if file.path.parent != crate.files[target].path.parent and module not in told:
                if route := _route(graph, target, module):
                    told.update(route)
                    names = (str(crate.files[step].path) for step in [module, *route])
                    yield f"a circle crosses a folder: {' -> '.join(names)}"


def faults(sources: Mapping[str, str], layers: Sequence[str]) -> list[str]:
    """`sources` has the text of each file, by its path under src/."""
    crate = Crate(sources)
    absent = [f"the layer `{layer}` has no file" for layer in layers if (layer,) not in crate.files]
    return [*absent, *_against_the_layers(crate, layers), *_circles(crate)]


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    src = Path(sys.argv[1])
    sources = {file.relative_to(src).as_posix(): file.read_text("utf-8")
               for file in src.rglob("*.rs")}
    if found := faults(sources, LAYERS):
        sys.exit("\n".join(found))
    print(f"imports run one way through {len(LAYERS)} layers, in {len(sources)} files")


if __name__ == "__main__":
    main()
