"""What a stored placement says of a chain's branches on demand."""

from nfweave.models.policies import Branch
from nfweave.models.service.records import Placement


def inserted(placement: Placement | None) -> list[str]:
    """The functions on them that it runs."""
    if not (placement and placement.entry.graph):
        return []
    branches = map(Branch.model_validate, placement.spec.get("branches") or ())
    names = (name for branch in branches if branch.on_demand for name in branch.to)
    return [name for name in names if name in placement.entry.graph.functions]
