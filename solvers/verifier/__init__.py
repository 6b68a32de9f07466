"""Checks a plan against its scenario from first principles.

It shares no code with the solvers or the ledger, so that a fault in them cannot hide itself here.
"""

from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.solvers.verifier.availability import check_availability
from nfweave.solvers.verifier.capacity import check_capacity
from nfweave.solvers.verifier.cost import check_cost
from nfweave.solvers.verifier.latency import check_latency
from nfweave.solvers.verifier.layout import Layout, Violation
from nfweave.solvers.verifier.loads import Loads
from nfweave.solvers.verifier.rules import check_rules
from nfweave.solvers.verifier.structure import check_structure

__all__ = ["Violation", "verify"]


def verify(scenario: Scenario, plan: Plan) -> list[Violation]:
    """Everything that is wrong with the plan. Its figures are checked only if its structure is sound."""
    if violations := list(check_structure(scenario, plan)):
        return violations
    layout = Layout(scenario, plan)
    loads = Loads(layout)
    return [
        *check_rules(layout),
        *check_capacity(layout, loads),
        *check_latency(layout, loads),
        *check_availability(layout),
        *check_cost(layout, loads),
    ]
