"""What the generated pages are made of."""

import re
from collections.abc import Iterable, Sequence

_STAR = re.compile(r"(`[^`]*`)|\*")


def line(text: str | None) -> str:
    """A docstring or a help text on one line, with no star that would start an emphasis."""
    return _STAR.sub(lambda found: found[1] or r"\*", " ".join((text or "").split()))


def codes(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def link(heading: str) -> str:
    anchor = re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
    return f"[{heading}](#{anchor})"


def with_default(text: str | None, default: str) -> tuple[str, str]:
    """The default and the rest. One that the text ends by stating goes before the value in the code."""
    meaning, _, stated = line(text).partition("Default: ")
    return stated.removesuffix(".") or default, meaning.strip()


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]]) if lines[1:] else ""


def document(title: str, source: str, parts: Iterable[str]) -> str:
    head = (f"# {title}", f"Generated from {source} by `make reference`.")
    return "\n\n".join(part.strip("\n") for part in (*head, *parts) if part) + "\n"
