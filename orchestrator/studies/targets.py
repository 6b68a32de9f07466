"""Finds what KIND:NAME stands for."""

from collections.abc import Collection, Mapping

from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.parts import matches


def matching(what: str, pattern: str, names: Collection[str]) -> list[str]:
    """The name itself, or else every name that it fits, with * for any text and ? for one character."""
    if pattern in names and pattern != "*":
        return [pattern]
    if found := [name for name in names if matches(name, pattern)]:
        return found
    turned = (f"{pattern[at + 1 :]}-{pattern[:at]}" for at, sign in enumerate(pattern[:400]) if sign == "-")
    likely = next((each for each in turned if each in names), pattern)
    raise BadValueError(f"no {what} is called {shorten(pattern)}", suggest(likely, names))


def targeted(target: str, known: Mapping[str, Collection[str]]) -> tuple[str, list[str]]:
    """The kind, and the names. `known` has the names of each kind that is allowed."""
    written, _, pattern = target.partition(":")
    kind = written.strip().lower()
    if kind not in known or not pattern.strip():
        likely = next((f"did you mean {each}:{target}?" for each, names in known.items() if target in names), None)
        forms = ", ".join(f"{each}:NAME" for each in known)
        raise BadValueError(f"{shorten(target)} is not one of {forms}", likely or "start it with its kind")
    return kind, matching(kind, pattern.strip(), known[kind])
