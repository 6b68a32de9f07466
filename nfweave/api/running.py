"""What every call that solves has in common."""

from contextlib import AbstractContextManager

from nfweave.models import units
from nfweave.models.compiled import when_compiling
from nfweave.models.errors import BadValueError, Fault, InputError
from nfweave.models.progress import Progress


def seconds_in(time_limit: str | float) -> float:
    """Text with a unit, or seconds."""
    try:
        return units.TIME.parse(time_limit if isinstance(time_limit, str) else f"{time_limit}s") / units.SECOND
    except BadValueError as error:
        raise InputError(Fault(f"time limit: {error.cause}", "write it like 10s, up to 1h")) from None


def reporting_compilation(progress: Progress) -> AbstractContextManager[None]:
    return when_compiling(lambda: progress("Compiling (first run only)", None))
