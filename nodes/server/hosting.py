"""Where an instance runs on a server, and as which blocks."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from nfweave.models.blocks import Behaviour, Block
from nfweave.models.devices import Profile
from nfweave.models.drivers import RefusedError
from nfweave.models.settings import MODELS
from nfweave.nodes.server.options import ServerOptions
from nfweave.nodes.server.processes import Link
from nfweave.nodes.server.programs import DEFAULT_MAX_FLOWS, Message, blocks_of, deploy_message


class Hosted(NamedTuple):
    function: str
    behaviour: Behaviour
    profile: Profile | None
    link: Link
    blocks: tuple[Block, ...]
    spreads: tuple[bool, ...]
    """For each block, whether several workers may share its flows."""
    deploy: Message
    whole: bool
    """False if some blocks were left out."""

    def takes(self, settings: object) -> object:
        """The settings, less those of blocks that were left out."""
        if self.whole or not isinstance(settings, dict):
            return settings
        models = [MODELS[block.type] for block in self.blocks if block.configured and block.type in MODELS]
        return {key: value for key, value in settings.items() if any(key in each.known_keys for each in models)} or None


def host(
    instance: str,
    function: str,
    behaviour: Behaviour,
    profile: Profile | None,
    hellos: Mapping[Link, Mapping[str, Any]],
    options: ServerOptions,
) -> Hosted:
    """In the node if that has all its blocks, or else in the isolated process that has."""
    known = {kind for hello in hellos.values() for kind in hello["blocks"]}
    whole = all(block.type in known for block in blocks_of(function, behaviour))
    if options.skip_unknown and not whole:
        behaviour = _only(known, behaviour)
    blocks = blocks_of(function, behaviour)
    types = {block.type for block in blocks}
    if missing := sorted(types - known):
        raise RefusedError(f"it cannot run '{function}', as its operator has loaded no block '{missing[0]}'")
    homes = [link for link, hello in hellos.items() if types <= hello["blocks"].keys()]
    if not homes:
        raise RefusedError(f"it cannot run '{function}', whose blocks are isolated in different processes")
    hello = hellos[homes[0]]
    traits = [hello["blocks"][block.type] for block in blocks]
    spreads = tuple(each["by_flow"] or not each["stateful"] for each in traits)
    limits = [each for each in (profile.max_flows if profile else None, options.max_flows) if each is not None]
    sizes = {"max_flows": min(limits, default=DEFAULT_MAX_FLOWS), "shards": len(hello["workers"])}
    message = deploy_message(instance, function, behaviour, **sizes) | {"near": remote_workers(hello).index(False)}
    return Hosted(function, behaviour, profile, homes[0], blocks, spreads, message, whole)


def remote_workers(hello: Mapping[str, Any]) -> tuple[bool, ...]:
    """Whether each is on another NUMA node than the first port, or than the first worker if none is on the port's."""
    nodes = [worker["numa"] for worker in hello["workers"]]
    home = next((port["numa"] for port in hello["ports"][:1] if port["numa"] in nodes), nodes[0])
    return tuple(node != home for node in nodes)


def _only(known: Collection[str], behaviour: Behaviour) -> Behaviour:
    """Without the blocks that are not known, or that use one. If none is left, it only looks at each packet."""
    kept: list[Block] = []
    for block in behaviour.blocks or ():
        if block.type in known and {each.type for each in kept}.issuperset(block.uses):
            kept.append(block)
    labels = behaviour.labels if any(block.gives_label for block in kept) else ()
    return Behaviour.model_construct(blocks=tuple(kept) or (Block.model_validate("parse"),), labels=labels)
