"""Finding a few flows' records on a device, by their headers on either side of a function."""

from collections.abc import Collection, Sequence
from ipaddress import ip_address
from typing import Protocol, runtime_checkable

from nfweave.models.drivers import Device
from nfweave.models.flows import FlowKey, FlowRecord


@runtime_checkable
class Finding(Protocol):
    """A device whose tables are too large to read for the sake of one flow."""

    def find_flows(self, instance: str, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]: ...


def leaving(record: FlowRecord) -> FlowKey:
    """The header of a forward packet as it leaves the function. A NAT and a balancer change it."""
    key, state = record.key, record.state
    if "address" in state:
        return key._replace(src=ip_address(state["address"]), src_port=int(state["port"]))
    return key._replace(dst=ip_address(state["backend"])) if "backend" in state else key


def find_flows(device: Device, instance: str, chain: str, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
    """The records of the flows that reach the instance with one of these headers, or leave it with one."""
    if isinstance(device, Finding):
        return device.find_flows(instance, chain, keys)
    records, wanted = device.get_state([chain], flows_since=0).flows.get((instance, chain), ()), set(keys)
    return [each for each in records if each.key in wanted or leaving(each) in wanted]
