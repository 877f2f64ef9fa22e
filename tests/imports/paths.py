"""Finds the paths that a file of Rust names, in `use` trees and in code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

Names = tuple[str, ...]

TOKEN = re.compile(r"""
    (?P<skip> \s+ | //[^\n]*
      | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes) | [bc]?"(?:\\.|[^"\\])*"
      | b?'(?:\\.[^']*|[^'\\])' )
    | /\* | :: | (?:r\#)?\w+ | .
""", re.VERBOSE | re.DOTALL)


@dataclass(frozen=True)
class Mention:
    line: int
    # The inline modules around it, outermost first.
    inside: Names
    # As written. A glob ends with "*".
    path: Names
    # The name that a `use` gives it.
    name: str | None = None
    # Whether that `use` is `pub`, to any degree.
    exported: bool = False


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each token and its line, but for comments and literals of text."""
    at, line = 0, 1
    while found := TOKEN.match(text, at):
        end = found.end()
        if found[0] == "/*":
            depth = 1
            for mark in re.compile(r"/\*|\*/").finditer(text, end):
                depth, end = depth + (1 if mark[0] == "/*" else -1), mark.end()
                if not depth:
                    break
        elif not found["skip"]:
            yield found[0].removeprefix("r#"), line
        at, line = end, line + text.count("\n", at, end)


def _leaves(tree: list[tuple[str, int]]) -> Iterator[tuple[Names, str, int]]:
    """Each full path of a `use` tree, the name that it gets, and its line."""
    prefixes: list[Names] = [()]
    path: Names = ()
    name, line, previous = "", 0, ""
    for token, at in [*tree, (",", 0)]:
        if token == "{":
            prefixes.append(path)
            name = ""
        elif token in (",", "}"):
            if name:
                yield path, name, line
            if token == "}":
                prefixes.pop()
            path, name = prefixes[-1], ""
        elif previous == "as":
            name = token
        elif token not in ("::", "as", "$"):
            path = path if token == "self" and path else (*path, token)
            name, line = path[-1], at
        previous = token


def mentions(text: str) -> Iterator[Mention]:
    tokens = list(_tokens(text))
    words = [token for token, _ in tokens] + ["", ""]
    # For each open brace, the module that it opens, if any.
    braces: list[str | None] = []
    at, public = 0, False
    while at < len(tokens):
        word, end = words[at], at + 1
        inside = tuple(name for name in braces if name)
        if word == "{":
            braces.append(words[at - 1] if words[at - 2] == "mod" else None)
        elif word == "}":
            braces.pop()
        elif word == "pub" and words[end] == "(" and words[end + 1] == "in":
            end = words.index(")", at) + 1
        elif word == "pub" and words[end] == "(" and words[end + 2] == ")":
            end += 3
        elif word == "use" and words[end] != "<":
            end = words.index(";", at)
            for path, name, line in _leaves(tokens[at + 1:end]):
                yield Mention(line, inside, path, name, public)
        elif word.isidentifier() and words[end] == "::":
            while words[end] == "::" and words[end + 1].isidentifier():
                end += 2
            # An exported macro is at the top of the crate, wherever it is written.
            if words[at - 1:at + 1] != ["$", "crate"] or end != at + 3 or words[end] != "!":
                yield Mention(tokens[at][1], inside, tuple(words[at:end:2]))
        at, public = end, word == "pub"
