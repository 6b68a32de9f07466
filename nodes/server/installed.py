"""What a server's processes have been told to hold, so that one that crashes can be told again."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from nfweave.models.blocks import Behaviour
from nfweave.models.devices import Profile
from nfweave.models.drivers import DriverError, RefusedError, UnreachableError
from nfweave.models.errors import BadValueError
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.models.holdings import PATH_IDS, ChainConfig
from nfweave.nodes.server.hosting import Hosted, host
from nfweave.nodes.server.options import ServerOptions
from nfweave.nodes.server.processes import Link, Processes
from nfweave.nodes.server.programs import Isolation, Message, branch_memory, configure_messages

Fork = tuple[tuple[tuple[str, int], ...], ...]
"""Lanes, each of instances' blocks."""


class _Chain(NamedTuple):
    messages: Mapping[Link, Message]
    trips: Mapping[Hashable, int]
    """The path ids of its trips over links."""


_ABSENT = _Chain({}, {})


class Installed:
    def __init__(self, processes: Processes, options: ServerOptions) -> None:
        self._processes, self._options = processes, options
        self.instances: dict[str, Hosted] = {}
        self.forks: Counter[Fork] = Counter()
        """How many programs have each."""
        self._chains: dict[str, _Chain] = {}
        self.remembering: set[str] = set()
        """The chains that have a role on BRANCH_MEMORY."""
        self._trips: set[int] = set()
        self._turn = (PATH_IDS[number % len(PATH_IDS)] for number in count())

    def deploy(self, instance: str, function: str, behaviour: Behaviour, profile: Profile | None) -> None:
        try:
            hosted = host(instance, function, behaviour, profile, self._processes.hellos, self._options)
        except BadValueError as error:
            raise RefusedError(str(error)) from None
        self._processes.call(hosted.link, "deploy", **hosted.deploy)
        self.instances[instance] = hosted

    def destruct(self, instance: str) -> None:
        if instance in self.instances:
            with suppress(UnreachableError):  # it will come back without it
                self._processes.call(self.instances[instance].link, "destruct", instance=instance)
            del self.instances[instance]

    def configure(self, chain: str, config: ChainConfig | None) -> None:
        """The node's own change is the moment that counts. Until then, other processes serve the old and the new."""
        old = self._chains.get(chain, _ABSENT)
        new = self._compile(chain, config, old) if config else _ABSENT
        changed = [link for link in self._processes.plugins if old.messages.get(link) != new.messages.get(link)]
        try:
            if BRANCH_MEMORY in _roles(new) and BRANCH_MEMORY not in self.instances:
                self.deploy(BRANCH_MEMORY, BRANCH_MEMORY, branch_memory(), None)
            for link in changed:
                if link in new.messages:
                    self._processes.call(link, "configure", **_both(old.messages.get(link), new.messages[link]))
            if config:
                self._processes.call(None, "configure", **new.messages[None])
            else:
                with suppress(UnreachableError):
                    self._processes.call(None, "configure", chain=chain)
            self._keep(chain, old, new)
        finally:
            for link in changed:
                self._settle(link, chain)
            if not self.remembering:
                self.destruct(BRANCH_MEMORY)

    def messages(self, link: Link) -> Iterator[Message]:
        """The `configure` of each chain that uses the process."""
        return (each.messages[link] for each in list(self._chains.values()) if link in each.messages)

    def _compile(self, chain: str, config: ChainConfig, old: _Chain) -> _Chain:
        trips: dict[Hashable, int] = {}

        def path_of(trip: Hashable) -> int:
            trips[trip] = old.trips.get(trip) or next(each for each in self._turn if each not in self._trips)
            return trips[trip]

        hosted = {name: self.instances[name] for name in config.roles}
        behaviours = {name: each.behaviour for name, each in hosted.items()}
        isolation = Isolation({name: each.link for name, each in hosted.items() if each.link}, path_of)
        roles = {name: role._replace(settings=hosted[name].takes(role.settings)) for name, role in config.roles.items()}
        config = config._replace(roles=roles)
        try:
            style = {"merge": self._options.merge, "parallel": self._options.parallel}
            return _Chain(configure_messages(chain, config, behaviours, isolation, **style), trips)
        except BadValueError as error:
            raise RefusedError(str(error)) from None

    def _keep(self, chain: str, old: _Chain, new: _Chain) -> None:
        self._trips.difference_update(old.trips.values())
        self._trips.update(new.trips.values())
        self.forks -= Counter(_forks(old))
        self.forks += Counter(_forks(new))
        self._chains.pop(chain, None)
        self.remembering.discard(chain)
        if new.messages:
            self._chains[chain] = new
        if BRANCH_MEMORY in _roles(new):
            self.remembering.add(chain)

    def _settle(self, link: str, chain: str) -> None:
        """Make an isolated process hold what was kept. If it will not, a restart sees to that."""
        try:
            self._processes.call(
                link, "configure", **self._chains.get(chain, _ABSENT).messages.get(link, {"chain": chain})
            )
        except DriverError:
            self._processes.stop(link)


def _roles(chain: _Chain) -> Mapping[str, Message]:
    roles: Mapping[str, Message] = chain.messages[None]["roles"] if chain.messages else {}
    return roles


def _forks(chain: _Chain) -> Iterator[Fork]:
    for program in chain.messages[None]["programs"] if chain.messages else ():
        for lanes in (step["lanes"] for step in program["steps"] if "lanes" in step):
            yield tuple(tuple((step["instance"], step["block"]) for step in lane["steps"]) for lane in lanes)


def _both(old: Message | None, new: Message) -> Message:
    if old is None:
        return new
    programs = {each["path"]: each for each in (*old["programs"], *new["programs"])}
    return new | {"tentative": True, "roles": old["roles"] | new["roles"], "programs": list(programs.values())}
