"""From a saved plan to what the mediator deploys."""

from nfweave.models.claims import claims_of, fence_of
from nfweave.models.deployment import Deployment, FixedDeployment
from nfweave.models.errors import Fault, InputError
from nfweave.models.plan import Device, Plan
from nfweave.models.scenario import Scenario
from nfweave.orchestrator.service.claims import Claims


def deployments_of(scenario: Scenario, plan: Plan) -> dict[str, Deployment]:
    """The accepted chains of a verified plan, by name. Raises InputError if two claim the same packets."""
    hosts, claims = _hosts(plan), Claims()
    deployments: dict[str, Deployment] = {}
    faults: list[Fault] = []
    for entry in (each for each in plan.chains if each.accepted):
        chain = scenario.chains[entry.name]
        own = claims_of(chain, scenario)
        if met := claims.rival(chain.name, own):
            cause = f"the chains '{met[0]}' and '{chain.name}' claim some of the same packets at '{met[1].site}'"
            address = f"only one can have the address {met[1].match.dst} there"
            fix = address if met[1].answers else "give each a match that the other's does not meet"
            faults.append(Fault(cause, fix, scenario.file))
        claims.put(chain.name, own)
        used = {name: hosts[name] for walk in entry.walks for name in walk.instances}
        deployments[chain.name] = Deployment(chain, own, entry.routes, used, entry.graph, fence_of(chain, scenario))
    if faults:
        raise InputError(*faults)
    return deployments


def fixed_of(scenario: Scenario, plan: Plan) -> list[FixedDeployment]:
    hosts = _hosts(plan)
    placed = (each for each in plan.instances if each.name in scenario.instances)
    return [FixedDeployment(each.name, each.function, hosts[each.name]) for each in placed]


def _hosts(plan: Plan) -> dict[str, Device]:
    devices = {each.name: each for each in plan.devices}
    return {each.name: devices[each.device] for each in plan.instances}
