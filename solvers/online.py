"""Online admission: one chain at a time against a live ledger, with no knowledge of what comes next."""

from nfweave.models.chains import Chain
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.solution import Solution


class PricedAdmission:
    """Capacity is priced by how scarce it has become, so early requests leave room for later ones."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution

    def admit(self, chain: Chain) -> bool:
        if chain.name in self._solution.admitted:
            raise ValueError(f"chain '{chain.name}' has arrived already")
        return self._solution.admit(chain, ONLINE)

    def depart(self, chain: Chain) -> None:
        """Release whatever the chain holds, and forget it."""
        self._solution.forget(chain)
