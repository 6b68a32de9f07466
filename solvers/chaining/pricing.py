"""What the search over stages minimises."""

from dataclasses import dataclass, replace

import numpy as np

from nfweave.models.capacity.inventory import Inventory
from nfweave.models.compiled import Records
from nfweave.solvers.chaining.records import PRICE

_HARDWARE_WORTH = 4
"""In servers, where the scenario gives no price: so software goes first when cost is silent."""


@dataclass(frozen=True)
class Pricing:
    """Weights on money, and on room that later chains may need.

    The defaults take what is cheapest now, keep hardware for the chains that need it, and avoid waste.
    """

    money: float = 1.0
    opening: float = 1.0
    """On a device's price when it is started."""
    filling: float = 0.1
    """On a device's price, for the share of it that is taken."""
    spare: float = 1.0
    """On the room that a new instance leaves unused."""
    hardware: float = 0.1
    """In servers, for each function that runs on an FPGA or a P4 switch."""
    hardware_filling: float = 1.0
    """Scales `filling` on hardware. Below 1, hardware that is bought anyway gets filled first."""
    links: float = 0.02
    """In servers, for taking all that is left of a link."""
    congestion: float = 0.0
    """In servers, for a whole link at the price of the last of it. The first of it is all but free."""
    scarce: float = 0.0
    """The same for a device."""
    per_ns: float = 1e-13
    per_risk: float = 0.0
    fill: bool = False
    """Split a chain into routes that are as large as will fit, and not into equal ones."""


_FREE = Pricing(money=0.0, opening=0.0, filling=0.0, spare=0.0, hardware=0.0, links=0.0)

THRIFTY = Pricing()
AMORTISED = Pricing(opening=0.01, filling=1.0, spare=0.05, hardware=0.0, fill=True)
"""As if later chains will fill whatever is bought, which favours devices that are cheap for their size."""
DIRECT = Pricing(filling=0.02, spare=0.1, hardware=0.02, links=30.0, congestion=100.0)
"""For networks whose links run out before their devices do."""
ONLINE = Pricing(filling=0.3, spare=0.3, hardware=0.1, links=5.0, congestion=100.0, scarce=100.0)
"""For chains that arrive one by one: whatever is nearly used up is dear."""
FASTEST = replace(_FREE, per_ns=1e-9)
SAFEST = replace(_FREE, per_risk=1e3)


class PriceList:
    """A pricing applied to a scenario's devices."""

    def __init__(self, inventory: Inventory, pricing: Pricing) -> None:
        groups = inventory.tables.groups
        paid = groups["price"][groups["price"] > 0]
        self.server = float(paid.min()) if len(paid) else 1.0
        """The unit that weights are in: the cheapest device that has a price."""
        token = self.server * 1e-3 if len(paid) else 1.0
        worth = np.where(groups["price"] > 0, groups["price"], token * np.where(groups["kind"], _HARDWARE_WORTH, 1))
        self.groups: Records = np.zeros(len(groups), PRICE)
        self.groups["owned"] = pricing.opening * (groups["price_owned"] + 1e-6 * worth)
        self.groups["bought"] = pricing.opening * worth
        self.groups["whole"] = pricing.filling * np.where(groups["owned"] > 0, np.minimum(worth, self.server), worth)
        self.groups["whole"] *= np.where(groups["kind"], pricing.hardware_filling, 1)
        self.groups["stop"] = (groups["kind"] > 0) * (
            pricing.hardware * self.server + 2 * token * (pricing.hardware > 0)
        )
        self.shunned = 1e3 * len(inventory.sites) * float(worth.max(initial=1.0)) * (1 + pricing.links)
