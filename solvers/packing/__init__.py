"""Offline packing of items with many resources into bins of many types. `solve.py` gives the design."""

from nfweave.solvers.packing.problem import Packing, PackingProblem
from nfweave.solvers.packing.solve import first_fit_decreasing, pack

__all__ = ["Packing", "PackingProblem", "first_fit_decreasing", "pack"]
