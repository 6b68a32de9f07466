"""A chain can be planned without its functions' settings, but is booked only if devices could run it."""

from nfweave.models.chains import Chain
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.readers.document import Document
from nfweave.models.service.records import Spec
from nfweave.models.settings import check_runnable
from nfweave.orchestrator.service.books import Books


def require_settings(books: Books, chain: Chain, spec: Spec) -> None:
    """What a booked chain lacks already does not hold up a change: a scenario's may run on simulated devices."""
    old = books.chains.get(chain.name)
    lacking = set(old.functions) - old.configs.keys() if old else set()
    try:
        check_runnable(
            [name for name in chain.functions if name not in lacking], chain.configs, books.offered.functions
        )
    except BadValueError as error:
        raise InputError(Document(spec).fault(("config",), f"the chain {error.cause}", error.fix)) from None
