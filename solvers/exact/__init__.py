"""The reference: a mixed-integer model of the verifier's rules, in PuLP. `search.py` gives the design."""

from nfweave.solvers.exact.program import DEFAULT_ENGINE
from nfweave.solvers.exact.solve import export_model, solver_using

__all__ = ["DEFAULT_ENGINE", "export_model", "solver_using"]
