"""A packet's way through one switch, in words."""

from collections.abc import Iterator, Mapping, Sequence

from nfweave.models.holdings import Classifier, Steering
from nfweave.models.trace import Step
from nfweave.models.units import RATE
from nfweave.southbound.openflow.entries import CONTROLLER, Flow, Set
from nfweave.southbound.openflow.matches import terms_of
from nfweave.southbound.openflow.model import Passage
from nfweave.southbound.openflow.pipeline import HASH, OWNER, PURPOSES, Ports, Table, meters_of, service_index

_MISSES: Mapping[int, str] = {
    Table.CLASSIFY: "no chain claims it at this site",
    Table.ENCAP: "its flow hash belongs to a route that ends at another site",
    Table.PATH: "there is no rule for its path and position",
}
_PLAIN: Mapping[int, str] = {
    Table.TRUSTED: "it carries NSH",
    Table.EXIT: "it is no probe: take NSH off",
    Table.DELIVER: "address it to the next hop, and send it to the hosts",
}


class Narrator:
    """For one switch."""

    def __init__(self, ports: Ports, chains: Sequence[tuple[str, Steering]]) -> None:
        """`chains` are in the order of their slots."""
        self._chains = chains
        self._places = {CONTROLLER: "the controller"}
        self._places |= {port: f"the link '{name}'" for name, port in ports.links.items()}
        self._places |= {port: f"the device '{name}'" for name, port in ports.devices.items()}

    def chain_of(self, passage: Passage) -> str | None:
        """Of a packet that this switch classified."""
        return self._chains[slot - 1][0] if (slot := passage.registers.get(OWNER)) else None

    def steps(self, passage: Passage) -> Iterator[Step]:
        for flow in passage.flows:
            yield Step(table=flow.table, name=PURPOSES[flow.table], says=self._says(flow, passage), rule=str(flow))
        if (table := passage.missed) is not None:
            yield Step(table=table, name=PURPOSES[table], says=_MISSES.get(table, "nothing matches it"))

    def _says(self, flow: Flow, passage: Passage) -> str:
        terms = {field: value for field, value, _ in flow.match}
        match PURPOSES[flow.table]:
            case "admit":
                place = self._places.get(terms["in_port"])
                return f"it comes from {place}" if place else "it comes from the hosts"
            case "classify" if flow.meter:
                name, classifier = self._classifier(flow, passage)
                way = f"the way back of '{name}'" if classifier.reverse else f"the chain '{name}'"
                return f"{way} claims {classifier.match.described}, up to {RATE.show(classifier.meter.bps)}"
            case "ports" if not flow.match:
                return "the chain is split, and a packet with no TCP or UDP ports has the flow hash 0"
            case "ports":
                return f"the chain is split, and its ports give the flow hash {passage.registers[HASH] << 8}"
            case "hash":
                return f"bit {flow.table - Table.HASH} of the flow hash"
            case "encap":
                path = next(each.value for each in flow.actions if isinstance(each, Set) and each.field == "nsh_spi")
                return f"meter its packets, and put it in NSH on path {path}"
            case "deliver" if not flow.actions:
                return "the chain runs a program, and the packet's address is not one of the chain's"
            case "path":
                place = f"path {terms['nsh_spi']}, position {service_index(terms['nsh_si'])}"
                return f"{place}: {self._onward(flow, passage)}"
        return _PLAIN.get(flow.table, "no chain's rule applies to it")

    def _classifier(self, flow: Flow, passage: Passage) -> tuple[str, Classifier]:
        slot = passage.registers[OWNER]
        name, steering = self._chains[slot - 1]
        own = (each for each in steering.classifiers if flow.meter == meters_of(slot)[2 * each.reverse])
        return name, next(each for each in own if flow.match in terms_of(each.match))

    def _onward(self, flow: Flow, passage: Passage) -> str:
        if flow.goto:
            return "the path ends here"
        if passage.port is None:
            return "its link and the detour's are both down"
        how = "its link is down, so take the detour by" if passage.detoured else "send it to"
        return f"{how} {self._places[passage.port]}"
