"""usage: links.py FOLDER

Checks that each relative link in the Markdown under FOLDER leads to a file there, and to a heading
in it.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings}


def links(top: Path) -> Iterator[tuple[str, bool]]:
    """Each link, and whether it works."""
    for page in sorted(top.rglob("*.md")):
        for path, anchor in re.findall(r"\]\((?!\w+://)([^)#]*)#?([^)]*)\)", prose(page)):
            target = (page.parent / path).resolve() if path else page
            exists = target.is_relative_to(top) and target.exists()
            works = exists and (not anchor or anchor in anchors(target))
            yield f"{page.relative_to(top)}: {path}#{anchor}", works


if __name__ == "__main__":
    found = list(links(Path(sys.argv[1]).resolve()))
    broken = [link for link, works in found if not works]
    if broken or not found:
        sys.exit("\n".join(["these links are broken:", *broken]))
    print(f"{len(found)} links work")
