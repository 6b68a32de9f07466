"""The mediator: it makes devices and switches hold what the service has decided, whatever their kind."""

from nfweave.orchestrator.service.mediator.errors import ApplyError, ReplacedError
from nfweave.orchestrator.service.mediator.mediator import Mediator

__all__ = ["ApplyError", "Mediator", "ReplacedError"]
