"""How long work reports itself."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Called often, with the step's name and the share of it that is done, if that is known."""


def silent(step: str, done: float | None) -> None:
    """Report nothing."""
