"""What the packing solver takes and returns."""

from dataclasses import dataclass

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints


@dataclass(frozen=True)
class PackingProblem:
    sizes: Ints  # [items, types, resources]: what an item takes on a bin of each type
    allowed: Flags  # [items, types]
    fees: Floats  # [items, types]: paid for putting the item on that type
    capacity: Ints  # [types, resources]; 0 where a type lacks the resource
    cost: Floats  # [types]: paid for each bin in use
    count: Ints  # [types]: bins available

    def __post_init__(self) -> None:
        if self.sizes.ndim != 3:
            raise ValueError(f"sizes must be [items, types, resources], not of shape {self.sizes.shape}")
        items, types, resources = self.sizes.shape
        shapes = {
            "sizes": (items, types, resources),
            "allowed": (items, types),
            "fees": (items, types),
            "capacity": (types, resources),
            "cost": (types,),
            "count": (types,),
        }
        for name, shape in shapes.items():
            values = getattr(self, name)
            if values.shape != shape:
                raise ValueError(f"{name} must have shape {shape}, not {values.shape}")
            if values.size and not 0 <= values.min() <= values.max() < np.inf:
                raise ValueError(f"{name} must be finite and not negative")
            if values.size and name in ("sizes", "capacity", "count") and values.dtype.kind not in "iu":
                raise ValueError(f"{name} must hold integers, not {values.dtype}")


@dataclass(frozen=True)
class Packing:
    bins: list[tuple[int, list[int]]]  # (type, items), none empty
    unplaced: list[int]  # items that fit nowhere, or for which bins ran out
    cost: float  # bins plus fees
    lower_bound: float  # on any packing of exactly the placed items; equal to `cost` when proved optimal
