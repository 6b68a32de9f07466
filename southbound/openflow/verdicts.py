"""What a function would do to a packet, as far as its header and the chain's settings tell."""

from typing import NamedTuple

from nfweave.models.claims import ESP
from nfweave.models.connections import ICMP
from nfweave.models.devices import Function
from nfweave.models.errors import BadValueError
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.models.settings import check_settings
from nfweave.models.settings.balancing import BalancerConfig
from nfweave.models.settings.tunnel import TunnelConfig
from nfweave.models.trace import Header
from nfweave.southbound.simulated.functions import deciding_rule, handle


class Verdict(NamedTuple):
    leaves: FlowKey | None
    says: str


class FunctionModel:
    """One instance, for one chain. It remembers the flows that it has passed."""

    def __init__(self, function: Function, settings: object) -> None:
        self._blocks = function.blocks or ()
        self._settings = settings
        self._replies: dict[tuple[FlowKey, bool], FlowKey] = {}
        self._bindings: dict[FlowKey, FlowRecord] = {}

    def judge(self, key: FlowKey, *, reverse: bool, fragment: bool) -> Verdict:
        if fragment and any(block.type in ("track_and_filter", "translate_source") for block in self._blocks):
            return Verdict(None, "drops it, as it cannot judge a fragment")
        if restored := self._replies.get((key, reverse)):
            return Verdict(restored, "knows its flow, and passes it" + _as(key, restored))
        try:
            models = check_settings(self._blocks, self._settings) if self._blocks else []
        except BadValueError as error:
            return Verdict(key, f"passes it here, but a real device would refuse the chain: {error.cause}")
        types = {block.type for block in self._blocks if block.runs(reverse=reverse)}
        for model in models:
            if verdict := self._by(model, types, key, reverse=reverse):
                if verdict.leaves:
                    self._replies[verdict.leaves.mirrored(), not reverse] = key.mirrored()
                return verdict
        may_drop = any(block.drops and block.configured for block in self._blocks) or not self._blocks
        return Verdict(key, "is taken to pass it, as its verdict is not modelled" if may_drop else "passes it")

    def _by(self, model: object, types: set[str], key: FlowKey, *, reverse: bool) -> Verdict | None:
        if isinstance(model, FirewallConfig) and "track_and_filter" in types:
            return self._filtered(model, key, reverse=reverse)
        if isinstance(model, NatConfig):
            return self._translated(model, key, reverse=reverse)
        if isinstance(model, BalancerConfig) and key.dst in model.address and not reverse:
            backends = [each for each in model.backends if each.version == key.dst.version]
            chosen = key._replace(dst=backends[0])
            return Verdict(chosen, f"sends it to one of {len(backends)} backends, say{_as(key, chosen)}")
        if isinstance(model, TunnelConfig) and "encapsulate" in types:
            sealed = FlowKey(model.local, model.remote, ESP, 0, 0)
            return Verdict(sealed, f"encrypts it{_as(key, sealed)}")
        if isinstance(model, TunnelConfig):
            if key == FlowKey(model.remote, model.local, ESP, 0, 0):
                return Verdict(key, "decrypts it; what it holds is not known, so the outer header is followed")
            return Verdict(None, "drops it, as it is not ESP from the tunnel's other end")
        return None

    def _filtered(self, config: FirewallConfig, key: FlowKey, *, reverse: bool) -> Verdict:
        if self._settings is None and not any(block.config for block in self._blocks):
            allowed, why = not reverse, "as with no config only the from end opens flows"
        elif (index := deciding_rule(config, key, "reverse" if reverse else "forward")) is None:
            allowed, why = config.default == "allow", "by default, as no rule matches"
        else:
            allowed, why = config.rules[index].action == "allow", f"by rules[{index}] ({config.rules[index].described})"
        return Verdict(key, f"allows it {why}") if allowed else Verdict(None, f"denies it {why}")

    def _translated(self, config: NatConfig, key: FlowKey, *, reverse: bool) -> Verdict:
        if reverse:
            return Verdict(None, "drops it, as no flow has that address and port")
        if key.src.version != 4 or key.proto not in (ICMP, 6, 17):
            return Verdict(None, "drops it, as it translates only TCP, UDP and ICMP over IPv4")
        if not (outcome := handle(config, self._bindings, key, key.flow_hash(), reverse=False)):
            return Verdict(None, "drops it, as it has no port left")
        leaves, self._bindings[key] = outcome
        return Verdict(leaves, f"translates it to a free port, say{_as(key, leaves)}")


def _as(before: FlowKey, after: FlowKey) -> str:
    return "" if before == after else f" as {Header.of(after)}"
