"""Checks the sites in a device entry, and fills in its defaults."""

from collections.abc import Collection, Mapping

from nfweave.models.catalogue import catalogue
from nfweave.models.devices import ALL_SITES, DeviceType, Function
from nfweave.models.errors import BadValueError, check_known


def settled_device(device: DeviceType, sites: Collection[str], functions: Mapping[str, Function]) -> DeviceType:
    where = (device.site,) if device.site is not None else device.sites
    if where is None and isinstance(device.count, dict):
        check_known("site", where := tuple(device.count), sites, "count")
    elif where is None or (where == ALL_SITES and "all" not in sites):
        where = tuple(sites)
    check_known("site", where, sites, "sites" if device.site is None else "site")
    for key, stock in (("count", device.count), ("owned", device.owned)):
        if isinstance(stock, dict) and (strays := sorted(stock.keys() - where)):
            check_known("site", strays, sites, key)
            raise BadValueError(f"'{strays[0]}' is not one of this entry's sites", "add it to sites", key)
    capacity = _capacity(device, functions)
    if device.workers and device.capacity is None:
        capacity = capacity | {"cores": float(device.workers)}
    return device.model_copy(update={"site": None, "sites": tuple(dict.fromkeys(where)), "capacity": capacity})


def _capacity(device: DeviceType, functions: Mapping[str, Function]) -> dict[str, float]:
    """What nfweave's own shell or hypervisor provides need not be stated, and is there if any function needs it."""
    own, papers = (each.devices[device.kind].capacity or {} for each in (catalogue(), catalogue().papers))
    runs = (run for each in functions.values() if (run := getattr(each, device.kind)))
    needed = {name for run in runs for name in (*run.needs, *run.needs_per_gbps, *run.needs_per_mpps)}
    provided = {name: amount for name, amount in own.items() if name in needed and name not in papers}
    if device.capacity is not None:
        return device.capacity | {name: amount for name, amount in provided.items() if name not in device.capacity}
    return {name: amount for name, amount in papers.items() if name in needed} | own if provided else papers
