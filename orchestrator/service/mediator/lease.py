"""What all the parts of one lease holder's mediator share."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field

from nfweave.models.deployment import Notice
from nfweave.orchestrator.service.mediator.crew import Crew
from nfweave.orchestrator.service.mediator.diversions import Diversions
from nfweave.orchestrator.service.mediator.errors import ReplacedError
from nfweave.orchestrator.service.mediator.turns import Turns

_MOST_NOTICES = 100_000


@dataclass
class Lease:
    token: int = 0
    replaced: str | None = None
    """How it was found to be over."""
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=_MOST_NOTICES))
    crew: Crew = field(default_factory=Crew)
    turns: Turns = field(default_factory=Turns)
    diversions: Diversions = field(default_factory=Diversions)
    dead: set[str] = field(default_factory=set)
    """The devices that are down."""
    lives: int = 0
    """Of all parts together."""
    closed: Future[str] = field(default_factory=Future)

    def tell(self, *notices: Notice) -> None:
        if notices:
            self.notices.extend(notices)
            self.crew.wake.set()

    def check(self) -> None:
        if self.replaced:
            raise ReplacedError(self.replaced)
