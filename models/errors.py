"""The one error that bad input raises, wherever it is found."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

_FAULTS_SHOWN = 20
_NAMES_LISTED = 12


@dataclass(frozen=True)
class Fault:
    """One thing wrong with the input: what, where, and the likely fix."""

    cause: str
    fix: str | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.file, self.line) if part is not None)
        text = f"{place} {self.cause}".lstrip()
        return f"{text}\n  fix: {self.fix}" if self.fix else text


class InputError(Exception):
    """The input cannot be used. `faults` says why."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = faults

    def __str__(self) -> str:
        lines = [str(fault) for fault in self.faults[:_FAULTS_SHOWN]]
        if len(self.faults) > _FAULTS_SHOWN:
            lines.append(f"... and {len(self.faults) - _FAULTS_SHOWN} more")
        return "\n".join(lines)


class BadValueError(ValueError):
    """A value that its validator refuses. The reader that catches it knows the file and line."""

    def __init__(self, cause: str, fix: str | None = None, *at: str | int) -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix
        self.at = at


@contextmanager
def bad_input() -> Iterator[None]:
    """For a value that has no file or line."""
    try:
        yield
    except BadValueError as error:
        raise InputError(Fault(error.cause, error.fix)) from None


def shorten(value: object) -> str:
    """A user's value, quoted, at a length that fits a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}..."


def closest(name: str, known: Iterable[str], cutoff: float = 0.65) -> str | None:
    folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold()[:200], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """The likely fix for a name that is not among `known`."""
    names = list(known)
    if match := closest(name, names):
        return f"did you mean '{match}'?"
    if not names:
        return "none is defined"
    more = ", ..." if len(names) > _NAMES_LISTED else ""
    return f"choose from {', '.join(names[:_NAMES_LISTED])}{more}"


def check_known(what: str, names: Iterable[str], known: Collection[str], *at: str | int) -> None:
    for name in names:
        if name not in known:
            raise BadValueError(f"unknown {what} {shorten(name)}", suggest(name, known), *at)
