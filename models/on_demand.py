"""A chain as the service runs it: without the branches on demand that no packet has asked for."""

from collections.abc import Collection, Iterable
from typing import Any

from pydantic import Field

from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan
from nfweave.models.policies import Branch
from nfweave.models.settings.config import Config
from nfweave.models.units import SECOND

_REPORTS_IN_A_TIMEOUT = 8


class Trimmed(Chain):
    """To the planner, the verifier and a file, it is a chain that never had those branches."""

    whole: Chain = Field(exclude=True)


def declared(chain: Chain) -> Chain:
    return chain.whole if isinstance(chain, Trimmed) else chain


def on_demand(chain: Chain) -> list[Branch]:
    """Inserted or not."""
    return [branch for branch in declared(chain).branches if branch.on_demand]


def always_there(branches: Iterable[Branch]) -> tuple[Branch, ...]:
    """For where no service inserts or removes any."""
    return tuple(branch.model_copy(update={"on_demand": False}) for branch in branches)


def report_interval(branch: Branch) -> int:
    """How often a server says that packets are taking a branch that it runs."""
    return max(branch.idle_timeout // _REPORTS_IN_A_TIMEOUT, SECOND)


def absent(chain: Chain) -> int:
    """A bit for each declared branch that it lacks."""
    return sum(1 << index for index, branch in enumerate(declared(chain).branches) if branch not in chain.branches)


def as_placed(chain: Chain, entry: ChainPlan | None) -> Chain:
    """With the branches on demand that this placement runs."""
    return trimmed(chain, entry.graph.functions if entry and entry.graph else ())


def trimmed(chain: Chain, running: Collection[str]) -> Chain:
    """With only those branches on demand whose first function is among `running`."""
    if not on_demand(chain):
        return chain
    whole, gone = declared(chain), set[str]()
    for branch in sorted(whole.branches, key=lambda each: whole.functions.index(each.source)):
        if branch.source in gone or (branch.on_demand and branch.to[0] not in running):
            gone.update(branch.to)

    def left(names: Collection[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in gone)

    apart, configs = whole.anti_affinity, whole.configs
    settings: dict[str, Any] = {name: configs[name] for name in left(configs)}
    changes: dict[str, Any] = {
        "functions": left(whole.functions),
        "branches": tuple(branch for branch in whole.branches if branch.to[0] not in gone),
        "policies": (),  # its functions are in order already
        "skippable": left(whole.skippable),
        "signals": tuple(each for each in whole.signals if gone.isdisjoint((each.source, each.to))),
        "config": Config.model_validate(settings) if settings else None,
        "pin": {name: whole.pin[name] for name in left(whole.pin)} if whole.pin else None,
        "anti_affinity": apart and apart.model_copy(update={"functions": left(apart.functions)}),
        "whole": whole,
    }
    return Trimmed.model_construct(chain.model_fields_set, **dict(chain) | changes)
