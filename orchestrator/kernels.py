"""Loads the kernels that a booking needs, or compiles them, so that no request waits for that."""

from functools import cache

from nfweave.models.capacity.inventory import Margins
from nfweave.models.readers.scenario import read_scenario
from nfweave.solvers.budget import Budget
from nfweave.solvers.export import export
from nfweave.solvers.online import PricedAdmission
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.verifier import verify

_CHAIN = {"name": "any", "from": "a", "to": "b", "functions": "nat", "rate": "1Mbps", "max_latency": "1s"}
_SCENARIO = {
    "topology": {"sites": ["a", "b"], "links": [{"between": ["a", "b"], "latency": "1us", "capacity": "1Gbps"}]},
    "devices": [{"name": "server", "availability": 0.9}],
    "chains": [_CHAIN | {"min_availability": 0.95}],
}


@cache
def load_kernels() -> None:
    scenario = read_scenario(_SCENARIO)
    solution = blank_solution(scenario, Margins(), Budget(1))
    PricedAdmission(solution).admit(scenario.chains["any"])
    verify(scenario, export(solution, {}, 0, refusals_proved=False))
