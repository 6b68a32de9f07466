"""From what a device is told to hold to the messages that a node takes. Nothing here talks to one."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from nfweave.models.blocks import Behaviour, Block, is_built_in
from nfweave.models.edges import remembers
from nfweave.models.errors import BadValueError
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.models.holdings import ChainConfig, Role, Visit
from nfweave.models.settings import block_settings
from nfweave.nodes.server.edges import Marks
from nfweave.nodes.server.layouts import Declared, Fork, Member, Run, lay_out

Message = dict[str, Any]

DEFAULT_MAX_FLOWS = 262_144
_REMEMBER, _GATE, _STAND_IN = (0, 1, 2, 3), (0, 1, 4), (0, 1, 5)
"""The blocks of BRANCH_MEMORY, for each of its uses."""


class Isolation(NamedTuple):
    """Instances that run in other processes."""

    links: Mapping[str, str]
    """By instance: the link that leads to its process."""
    path_of: Callable[[Hashable], int]
    """Gives each of the chain's trips over a link a path id that no other has."""


@cache
def branch_memory() -> Behaviour:
    """What BRANCH_MEMORY is deployed as."""
    both = {"uses": "flow_key", "state": "branches", "configured": False, "cost": 60}
    remember = {"type": "remember_branch", "direction": "forward", "drops": True, **both}
    recall = {"type": "recall_branch", "direction": "reverse", **both}
    gate, stand_in = {"type": "follow_flow", **both}, {"type": "await_branch", "drops": True, **both}
    return Behaviour.model_validate({"blocks": ["parse", "flow_key", remember, recall, gate, stand_in]})


@cache
def _part_of_memory(part: tuple[int, ...]) -> Declared:
    blocks = blocks_of(BRANCH_MEMORY, branch_memory())
    return Declared.of(Behaviour(blocks=tuple(blocks[index] for index in part)))


def blocks_of(function: str, behaviour: Behaviour) -> tuple[Block, ...]:
    """A function that lists no blocks is one plug-in block, named after it."""
    if behaviour.blocks is not None:
        return behaviour.blocks
    block = Block.model_construct(type=function, gives_label=bool(behaviour.labels))
    if is_built_in(block):
        raise BadValueError(f"'{function}' lists no blocks, and has a built-in block's name", "list its blocks")
    return (block,)


def deploy_message(
    instance: str, function: str, behaviour: Behaviour, *, max_flows: int = DEFAULT_MAX_FLOWS, shards: int = 1
) -> Message:
    types = [block.type for block in blocks_of(function, behaviour)]
    return {"instance": instance, "blocks": types, "max_flows": max_flows, "shards": shards}


def configure_message(
    chain: str,
    config: ChainConfig,
    behaviours: Mapping[str, Behaviour],
    *,
    merge: bool = True,
    parallel: bool = True,
) -> Message:
    """`behaviours` is by instance. If the message has a role for BRANCH_MEMORY, that must be deployed too.

    Raises BadValueError for settings that a block cannot take.
    """
    return configure_messages(chain, config, behaviours, Isolation({}, lambda _: 0), merge=merge, parallel=parallel)[
        None
    ]


def configure_messages(
    chain: str,
    config: ChainConfig,
    behaviours: Mapping[str, Behaviour],
    isolation: Isolation,
    *,
    merge: bool = True,
    parallel: bool = True,
) -> dict[str | None, Message]:
    """The node's message under None, and one for the far end of each link that the chain uses."""
    return _Writer(chain, config, behaviours, isolation, merge, parallel).write()


class _Use(NamedTuple):
    instance: str
    branch: int | None = None
    edges: Message | None = None
    part: tuple[int, ...] = ()
    """Of BRANCH_MEMORY."""


class _Writer:
    def __init__(
        self,
        chain: str,
        config: ChainConfig,
        behaviours: Mapping[str, Behaviour],
        isolation: Isolation,
        merge: bool,
        parallel: bool,
    ) -> None:
        self._chain, self._config, self._isolation = chain, config, isolation
        self._style = {"merge": merge, "parallel": parallel}
        self._roles = dict(config.roles)
        self._declared = {name: Declared.of(behaviours[name]) for name in config.roles}
        self._on = {function: index for index, branch in enumerate(config.branches) for function in branch.to}
        self._forks = self._read_forks()
        self._messages: dict[str | None, Message] = {}
        self._marks = marks = Marks(config)
        if remembers(config):
            flows = [role.flows for role in config.roles.values() if role.function in {*self._on, *marks.talkers}]
            self._roles[BRANCH_MEMORY] = Role(BRANCH_MEMORY, flows=max(flows, default=0))
            self._declared[BRANCH_MEMORY] = Declared.of(branch_memory())
        self._blocks = {name: blocks_of(role.function, self._behaviour(name)) for name, role in self._roles.items()}

    def write(self) -> dict[str | None, Message]:
        programs = self._message(None)["programs"]
        for name, role in self._roles.items():
            blocks = self._blocks[name]
            settings = [block_settings(block, role.settings, bps=role.bps, beside=blocks) for block in blocks]
            self._message(self._isolation.links.get(name))["roles"][name] = {"flows": role.flows, "settings": settings}
        for path, visits in self._config.paths.items():
            met: set[str] = set()
            for visit in visits:
                met |= {self._roles[task.instance].function for stage in visit.stages for task in stage}
                carries = not visit.reverse and any(branch.to[-1] not in met for branch in self._config.branches)
                steps = self._steps(self._uses(visit), path, visit, self._isolation.links)
                programs.append(self._program(path, visit.position, visit, self._yielding(steps), carries=carries))
        return self._messages

    def _message(self, link: str | None) -> Message:
        empty = {"chain": self._chain, "tentative": self._config.tentative, "roles": {}, "programs": []}
        return self._messages.setdefault(link, empty)

    def _behaviour(self, instance: str) -> Behaviour:
        return self._declared[instance].behaviour

    def _read_forks(self) -> tuple[Fork, ...]:
        sources = [branch.source for branch in self._config.branches]
        forks = tuple(Fork(sources.index(source), self._on.get(source)) for source in sources)
        within = [fork.within for fork in forks]
        for _ in forks:
            within = [None if index is None else forks[index].within for index in within]
        if any(index is not None for index in within):
            raise BadValueError("the branches lead round in a circle")
        return forks

    def _uses(self, visit: Visit) -> list[_Use]:
        """In forward order. A flow is remembered as it leaves the last branch, which is how its replies come to it."""
        met = [task.instance for stage in visit.stages for task in stage]
        uses: list[_Use] = []
        remembered = 0
        for name in met[::-1] if visit.reverse else met:
            role = self._roles[name]
            own = [_Use(name, self._on.get(role.function))]
            if role.function in self._marks.talkers:
                edges = self._marks.of_function(role.function, self._behaviour(name).labels, role.bps)
                own = [_Use(BRANCH_MEMORY, None, edges, _GATE), own[0]._replace(edges=edges)]
            uses += own[::-1] if visit.reverse else own
            remembered = len(uses) if role.function in self._on else remembered
            for index, branch in enumerate(self._config.branches):
                if branch.source == role.function and visit.absent >> index & 1:
                    uses.append(_Use(BRANCH_MEMORY, None, self._marks.of_absent(index), _STAND_IN))
        if remembered:
            uses.insert(remembered, _Use(BRANCH_MEMORY, part=_REMEMBER))
        ends = [_Use(BRANCH_MEMORY, None, self._marks.of_end(), _GATE)] if self._marks.elephant else []
        return [*ends, *uses, *ends]

    def _members(self, uses: Sequence[_Use], links: Mapping[str, str]) -> tuple[tuple[Member, ...], tuple[Fork, ...]]:
        keys = [(use.instance, use.part) for use in uses]
        settings = [self._roles[use.instance].settings for use in uses]
        members, forks = [], list(self._forks)
        for (name, branch, edges, part), own in zip(uses, settings, strict=True):
            on = branch
            if edges and edges.get("skip") and not part:
                # As on a branch of its own, later functions cannot count on its results.
                on = len(forks)
                forks.append(Fork(on, branch))
            declared = _part_of_memory(part) if part else _elsewhere() if name in links else self._declared[name]
            members.append(Member(declared, keys.index((name, part)), settings.index(own), on, bool(part and edges)))
        return tuple(members), tuple(forks)

    def _steps(self, uses: Sequence[_Use], path: int, visit: Visit, links: Mapping[str, str]) -> list[Message]:
        def step(run: Run) -> Message:
            name, branch, edges, part = uses[run.member]
            block = part[run.block] if part else run.block
            more: Message = {} if branch is None else {"needs": 1 << branch}
            if edges and (not part or block == part[-1]):
                more["edges"] = edges
            if name not in links:
                return {"instance": name, "block": block, **more, **self._labels(name, block, visit)}
            trip = self._isolation.path_of((path, visit.position, run.member, name))
            there = self._steps([_Use(name, None, edges)], trip, visit, {})
            self._message(links[name])["programs"].append(self._program(trip, 0, visit, there, carries=True))
            return {"link": links[name], "path": trip, **more}

        return [
            step(each)
            if isinstance(each, Run)
            else {"lanes": [{"copy": lane.copy, "steps": list(map(step, lane.runs))} for lane in each]}
            for each in lay_out(*self._members(uses, links), reverse=visit.reverse, **self._style)
        ]

    def _yielding(self, steps: list[Message]) -> list[Message]:
        """Elephants give way as soon as the first gate has marked them."""
        if not self._marks.elephant:
            return steps
        after = next(index for index, step in enumerate(steps, 1) if "edges" in step)
        return [*steps[:after], {"yield": True}, *steps[after:]]

    def _program(self, path: int, position: int, visit: Visit, steps: list[Message], *, carries: bool) -> Message:
        where = {"path": path, "position": position, "reverse": visit.reverse, "hashes": list(visit.hashes)}
        marks = {"marks": self._marks.carried, "elephant": self._marks.elephant} if self._marks.carried else {}
        return {**where, "carries_branches": carries, **marks, "steps": steps}

    def _labels(self, instance: str, block: int, visit: Visit) -> Message:
        if visit.reverse or not self._blocks[instance][block].gives_label:
            return {}
        function, branches = self._roles[instance].function, list(enumerate(self._config.branches))
        masks = [
            sum(1 << index for index, branch in branches if (branch.source, branch.label) == (function, label))
            for label in self._behaviour(instance).labels
        ]
        return {"labels": masks} if any(masks) else {}


@cache
def _elsewhere() -> Declared:
    """No result crosses a link, just as none crosses a function that declares nothing."""
    return Declared.of(Behaviour())
