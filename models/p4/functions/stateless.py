"""The host's side of the functions that keep no flows."""

from collections.abc import Mapping
from typing import Any

from nfweave.models.errors import BadValueError
from nfweave.models.p4.functions.base import PORTS, Host, entry
from nfweave.models.rules import MAX_RULES

MOST_BURST_BYTES = (1 << 32) - 1


class Router(Host):
    function, block = "router", "route"

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        return super()._macros(flows) | {"ROUTES": MAX_RULES}

    def _config(self) -> Mapping[str, Any]:
        own = {"mac": mac} if (mac := self.settings.get("mac")) else {}
        routes = (route for route in self.settings["routes"] if ":" not in route["to"])
        action = "forward_from" if own else "forward"
        return {
            "tables": {"routes": {"entries": [entry({"dst": r["to"]}, action, via=r["via"], **own) for r in routes]}}
        }


class RateLimiter(Host):
    function, block = "rate_limiter", "police"

    def _config(self) -> Mapping[str, Any]:
        buckets = self.settings["buckets"]
        if (burst := max(each["burst_bytes"] for each in buckets)) > MOST_BURST_BYTES:
            cause = f"a P4 switch's bucket holds up to {MOST_BURST_BYTES:,} bytes, not {burst:,}"
            raise BadValueError(cause, "lower burst_bytes")
        cells = [
            {"index": index, "rate": f"{-(-each['rate'] // 1000)}kbps", "burst": each["burst_bytes"]}
            for index, each in enumerate(buckets)
        ]
        back = entry({"ingress_port": PORTS[True]}, "spend", bucket=len(buckets) - 1)
        return {"meters": {"buckets": cells}, "tables": {"directions": {"entries": [back]}}}
