"""How large a program may be, and the error that refuses one."""

SOURCE_CHARACTERS = 256 * 1024
TOKENS = 100_000
"""Counted as macros expand."""
NAME_CHARACTERS = 128
NESTING = 100
"""Of statements, expressions, calls and macros together."""
STEPS = 100_000
"""Expressions, statements and fields, with calls inlined and parser loops unrolled."""
WIDTH = 2048
INTEGER_BITS = 4096
FIELDS = 2048
"""In one type, with those of its members."""
ERRORS = 256
STATES = 1024
TABLE_SIZE = 1 << 20
PROGRAM_ENTRIES = 10_000
"""In one table or select of the source, with ranges expanded."""
CELLS = 1 << 24


class SourceError(Exception):
    """What is wrong with the program. Whoever first catches it with a line at hand fills that in."""

    def __init__(self, cause: str, fix: str | None = None, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.line = line


def unsupported(construct: str, fix: str | None = None, line: int | None = None) -> SourceError:
    return SourceError(f"{construct} is outside the supported subset of P4", fix, line)


def too_deep(line: int | None = None) -> SourceError:
    return SourceError(f"the program nests more than {NESTING} levels deep", "flatten it, or use a table", line)
