"""How the mediator's calls fail."""

from nfweave.models.drivers import RefusedError


class ApplyError(Exception):
    """A change was not made. `part` is device:NAME or site:NAME, and `transient` says that a retry may work."""

    def __init__(self, part: str, reason: str, transient: bool = False) -> None:
        super().__init__(part, reason, transient)
        self.part = part
        self.reason = reason
        self.transient = transient

    def __str__(self) -> str:
        return f"{self.part}: {self.reason}"


class ReplacedError(Exception):
    """A device has seen a later lease holder. The mediator writes nothing more."""


def was_refused(error: ApplyError) -> bool:
    """The failed call is known to have changed nothing."""
    return isinstance(error.__cause__, RefusedError)
