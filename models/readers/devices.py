"""Checks the sites in a device entry, and fills in its defaults."""

from collections.abc import Collection

from nfweave.models.catalogue import catalogue
from nfweave.models.devices import ALL_SITES, DeviceType
from nfweave.models.errors import BadValueError, check_known


def settled_device(device: DeviceType, sites: Collection[str]) -> DeviceType:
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
    capacity = catalogue().devices[device.kind].capacity if device.capacity is None else device.capacity
    return device.model_copy(update={"site": None, "sites": tuple(dict.fromkeys(where)), "capacity": capacity})
