"""The edges that a chain declares for its functions' messages, and what those ask of the devices that run it."""

from collections.abc import Iterator, Mapping, Sequence

from nfweave.models.blocks import FIELD_GROUPS, Behaviour, is_built_in
from nfweave.models.chains import Chain
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.holdings import ChainConfig
from nfweave.models.on_demand import absent, declared
from nfweave.models.policies import MAX_BRANCHES, Branch, Edges, locate

_DETECTORS = {"detect_elephants"}
_SPEAKERS = {*_DETECTORS, "inspect"}
"""The built-in blocks that skip flows, and send signals."""
_LISTENERS = {"inspect", "police", "track_and_filter"}


def edges_of(chain: Chain) -> Edges:
    whole = declared(chain)
    return Edges(whole.skippable, whole.signals, whole.mice_first)


def talkers(branches: Sequence[Branch], edges: Edges) -> set[str]:
    """The functions before which a server looks up what has been said of a packet's flow."""
    ends = {name for signal in edges.signals for name in (signal.source, signal.to)}
    ends |= {branch.source for branch in branches if branch.sticky}
    return {*edges.skippable, *ends, *(branch.to[0] for branch in branches if branch.sticky or branch.on_demand)}


def gated_in(chain: Chain) -> set[str]:
    """The functions that wait for a look-up, or that one waits for, and so run in parallel with no other."""
    if not (chain.branches or chain.skippable or chain.signals or absent(chain)):
        return set()
    whole = declared(chain)
    return talkers(whole.branches, edges_of(whole)) | {
        each.source for each in whole.branches if each not in chain.branches
    }


def needs_server(chain: Chain, function: str, behaviour: Behaviour) -> bool:
    """Whether it needs what only a server does with labels and messages."""
    whole = declared(chain)
    parts = {name for branch in whole.branches for name in (branch.source, *branch.to)}
    return function in parts | talkers((), edges_of(whole)) or (whole.mice_first and _may(behaviour, _DETECTORS))


def carries_marks(chain: Chain) -> bool:
    """Whether its packets may have labels or signals in their NSH."""
    return bool(declared(chain).branches or chain.signals or chain.mice_first)


def remembers(config: ChainConfig) -> bool:
    """Whether a server with this configuration keeps a table of its flows' branches and messages."""
    parts = talkers(config.branches, config.edges)
    parts |= {name for branch in config.branches for name in branch.to}
    parts |= {branch.source for branch in config.branches if branch.on_demand}
    # While a branch stops being on demand, the old paths still lack it.
    lacking = any(visit.absent for visits in config.paths.values() for visit in visits)
    parts |= {branch.source for branch in config.branches if lacking}
    return config.edges.mice_first or any(role.function in parts for role in config.roles.values())


def check_edges(chain: Chain, behaviours: Mapping[str, Behaviour]) -> None:
    """Raises BadValueError."""
    if len(chain.branches) + len(chain.signals) + chain.mice_first > MAX_BRANCHES:
        cause = f"branches, signals and mice_first need more than the {MAX_BRANCHES} marks that a packet has"
        raise BadValueError(cause, "use fewer", "signals" if chain.signals else "mice_first")
    if chain.mice_first and not any(_may(behaviours[name], _DETECTORS) for name in chain.functions):
        cause = "none of the chain's functions tells elephants from mice"
        raise BadValueError(cause, "put elephant_detector first among them", "mice_first")
    for index, name in enumerate(chain.skippable):
        locate(chain.functions, [name], "skippable", ("skippable", index))
    for index, signal in enumerate(chain.signals):
        sender, hearer = locate(chain.functions, (signal.source, signal.to), signal, ("signals", index))
        if hearer < sender and not chain.rate_back:
            cause = f"{signal} goes back with a reply, and the chain is one way"
            raise BadValueError(cause, f"give it a reverse_rate, or put '{signal.to}' later", "signals", index)
        if signal.label not in (labels := behaviours[signal.source].labels):
            fix = suggest(signal.label, labels) if labels else "add it to the function's labels"
            cause = f"'{signal.source}' gives no label {shorten(signal.label)}"
            raise BadValueError(cause, fix, "signals", index, "label")
        if signal in chain.signals[:index]:
            raise BadValueError(f"{signal} is given twice", "remove one", "signals", index)
    for name, role, at in _keeping_keys(chain):
        if _changes_keys(behaviours[name]):
            cause = f"'{name}' changes addresses, ports or headers, so it cannot {role}"
            raise BadValueError(cause, "give that part to another function", *at)
    for name, able, lack, at in _speaking(chain):
        if not _may(behaviours[name], able):
            fix = f"use a function with a plug-in's block, or with one of {', '.join(sorted(able))}"
            raise BadValueError(f"'{name}' {lack}", fix, *at)


def _speaking(chain: Chain) -> Iterator[tuple[str, set[str], str, tuple[str, int]]]:
    """An edge that no block uses would do nothing, and say nothing of that."""
    for index, name in enumerate(chain.skippable):
        yield name, _SPEAKERS, "never lets a flow pass it by", ("skippable", index)
    for index, signal in enumerate(chain.signals):
        yield signal.source, _SPEAKERS, "sends no signals", ("signals", index)
        yield signal.to, _LISTENERS, "takes no notice of signals", ("signals", index)


def _keeping_keys(chain: Chain) -> Iterator[tuple[str, str, tuple[str, int]]]:
    """A flow is known by its five-tuple on both sides of these. And a chain's claims must not change as it runs."""
    yield from ((name, "be skipped", ("skippable", index)) for index, name in enumerate(chain.skippable))
    for index, signal in enumerate(chain.signals):
        yield from ((name, "send or take a signal", ("signals", index)) for name in (signal.source, signal.to))
    waiting: set[str] = set()
    for index, branch in sorted(enumerate(chain.branches), key=lambda each: chain.functions.index(each[1].source)):
        at = "branches", index
        if branch.sticky:
            yield from ((name, "begin a sticky branch", at) for name in (branch.source, branch.to[0]))
        if branch.on_demand or branch.source in waiting:
            waiting.update(branch.to)
            yield from ((name, "be inserted on demand", at) for name in branch.to)


def _changes_keys(behaviour: Behaviour) -> bool:
    parts = behaviour.blocks or ([behaviour.actions] if behaviour.actions else [])
    return any(each.reshapes or {"length", *FIELD_GROUPS["five_tuple"]} & set(each.writes) for each in parts)


def _may(behaviour: Behaviour, able: set[str]) -> bool:
    """Whether it has one of these built-in blocks, or a plug-in's, which may do anything."""
    return not behaviour.blocks or any(each.type in able or not is_built_in(each) for each in behaviour.blocks)
