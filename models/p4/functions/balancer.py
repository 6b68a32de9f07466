"""The host's side of load_balancer.p4."""

from collections.abc import Collection, Mapping
from functools import cached_property
from ipaddress import IPv4Address
from statistics import mode
from typing import Any

from nfweave.models.finding import leaving
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.p4.functions import tracking
from nfweave.models.p4.functions.base import entry
from nfweave.models.p4.functions.cells import Cell
from nfweave.models.p4.memory import Memory
from nfweave.models.settings.balancing import BUCKETS, MAX_BACKENDS


class LoadBalancer(tracking.Tracker):
    function, block = "load_balancer", "choose_backend"
    registers = (*tracking.Tracker.registers, "backends")

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        return super()._macros(flows) | {"BUCKETS": BUCKETS, "BACKENDS": 2 * MAX_BACKENDS}

    @cached_property
    def _service(self) -> dict[str, Any]:
        """With its addresses as numbers. It is empty if only IPv6 is balanced."""
        for each in (each for each in self.settings["services"] if ":" not in each["address"]):
            address, *backends = (int(IPv4Address(text)) for text in (each["address"], *each["backends"]))
            return {"address": address, "backends": backends, "buckets": [backends[n] for n in each["buckets"]]}
        return {}

    def _config(self) -> Mapping[str, Any]:
        if not (service := self._service):
            return {}
        idle, usual = tracking.microseconds(self.settings["idle_timeout"]), mode(service["buckets"])
        params = {"virtual_address": service["address"], "idle_timeout": idle}
        others = [entry({"bucket": n}, "choose", chosen=to) for n, to in enumerate(service["buckets"]) if to != usual]
        tables = {
            "settings": {"default": {"action": "configure", "params": params}},
            "buckets": {"entries": others, "default": {"action": "choose", "params": {"chosen": usual}}},
            "known": {"entries": [entry({"backend": each}, "NoAction") for each in service["backends"]]},
        }
        return {"tables": tables}

    def find(self, memory: Memory, keys: Collection[FlowKey]) -> list[FlowRecord]:
        address = IPv4Address(self._service.get("address", 0))
        found = super().find(memory, [key._replace(dst=address) for key in keys])
        return [each for each in found if each.key in keys or leaving(each) in keys]

    def _state(self, cell: Cell) -> tracking.State:
        return {"backend": str(IPv4Address(cell[4]))}

    def _cell(self, record: FlowRecord, now: int) -> Cell:
        life, backend = (
            tracking.life(now, self.settings["idle_timeout"], 0),
            tracking.field(record.state, "backend", IPv4Address),
        )
        return tracking.cell_of(record, life, tracking.version(record.version, now), int(backend))

    def _admits(self, cell: Cell) -> bool:
        return cell[0] & 0xFFFFFFFF == self._service.get("address") and cell[4] in self._service["backends"]
