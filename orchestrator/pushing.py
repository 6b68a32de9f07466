"""Puts a saved plan on a real network, with no service."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from nfweave.models.applied import Applied
from nfweave.models.deployment import Claim, Deployment
from nfweave.models.drivers import DriverError, Part, StaleTokenError
from nfweave.models.errors import Fault, InputError
from nfweave.models.holdings import Layout
from nfweave.models.p4.functions import host_for
from nfweave.models.plan import Detour, Plan, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.wiring import Wiring
from nfweave.orchestrator.deployments import deployments_of, fixed_of
from nfweave.orchestrator.service.claims import Claims
from nfweave.orchestrator.service.mediator import ApplyError, ReplacedError
from nfweave.orchestrator.service.mediator.push import Push
from nfweave.southbound.network import NetworkDriver
from nfweave.southbound.openflow.neighbours import ROUNDS
from nfweave.southbound.openflow.switch import OpenFlowSwitch

_HOLDER = "apply"
_ROUND_SECONDS = 0.5
_HIGHEST_TOKEN = 1 << 30
_IN_CHARGE = "stop the service, and add --take-over. Chains that the plan lacks stay until you add --prune"


def push_plan(
    scenario: Scenario, plan: Plan, wiring: Wiring, *, dry_run: bool, prune: bool, take_over: bool
) -> Applied:
    """`plan` has been verified. Bad input is found before anything is written."""
    deployments = deployments_of(scenario, plan)
    if unwired := [each.name for each in plan.devices if each.name not in wiring.devices]:
        fix = "add it to the wiring's devices"
        raise InputError(*(Fault(f"the plan uses the device '{name}', which is not wired", fix) for name in unwired))
    with NetworkDriver(scenario, wiring, holder=_HOLDER) as driver:
        survey = partial(Push, scenario, driver, deployments=deployments, fixed=fixed_of(scenario, plan), prune=prune)
        run = _Run(driver, plan, dry_run=dry_run)
        try:
            run.push(survey, deployments, take_over=take_over)
        except ReplacedError as error:
            return run.result(f"another controller took over meanwhile, so the work is left half done ({error})")
        except (ApplyError, DriverError) as error:
            return run.result(str(error))
        return run.result(None)


class _Run:
    def __init__(self, driver: NetworkDriver, plan: Plan, *, dry_run: bool) -> None:
        self._driver, self._plan = driver, plan
        left_out = [each.name for each in plan.refused] + [each.name for each in plan.unplaced]
        self._result = Applied(dry_run=dry_run, left_out=left_out, warnings=list(_unattended(driver.scenario, plan)))

    def result(self, failure: str | None) -> Applied:
        return self._result.model_copy(update={"failure": failure})

    def push(self, survey: Callable[[int], Push], deployments: Mapping[str, Deployment], *, take_over: bool) -> None:
        driver, dry_run, warnings = self._driver, self._result.dry_run, self._result.warnings
        push = survey(0)
        self._result.differences.extend(push.differences())
        self._check_answers(push)
        warnings += [f"{part} was not read, and is left as it is: {reason}" for part, reason in push.unread.items()]
        switches = {s: driver.switch(s) for s in driver.scenario.network.sites if f"site:{s}" not in push.unread}
        holders = {site: switch.holder() for site, switch in switches.items()}
        if not take_over and (served := [site for site, each in holders.items() if each.name not in (None, _HOLDER)]):
            cause = f"a service runs this network, or last did (the switch at '{served[0]}' says so)"
            if not dry_run:
                raise InputError(Fault(cause, _IN_CHARGE))
            warnings.append(f"{cause}: {_IN_CHARGE}")
        _check_claims(deployments, push.kept)
        if dry_run:
            self._check_wiring(switches)
            return
        devices = {f"device:{name}": driver.device(name) for name in driver.devices()}
        parts: dict[str, Part] = {part: each for part, each in devices.items() if part not in push.unread}
        parts |= {f"site:{site}": each for site, each in switches.items()}
        token = _fence(parts, 1 + max((each.token or 0 for each in holders.values()), default=0))
        _listen(switches)
        self._check_wiring(switches)
        # Until it was fenced out, an earlier holder could still write.
        push = survey(token)
        self._check_answers(push)
        _check_claims(deployments, push.kept)
        shared = {each.name: each for each in (*self._result.differences, *push.differences()) if each.kind == "switch"}
        self._result.differences[:] = [*shared.values(), *(e for e in push.differences() if e.kind != "switch")]
        try:
            push.run()
        finally:
            warnings += [f"{part} may hold more or less than it should: apply again" for part in push.unsettled]

    def _check_answers(self, push: Push) -> None:
        for part in sorted(push.needed & push.unread.keys()):
            raise ApplyError(part, push.unread[part])

    def _check_wiring(self, switches: Mapping[str, OpenFlowSwitch]) -> None:
        """A port that the plan needs must be there, and must not lead elsewhere. Silence may be a filter on LLDP."""
        needed = _ports_needed(self._plan)
        for site, switch in switches.items():
            for part, reason in switch.wiring_faults().items():
                certain = part.removeprefix("link:") not in switch.links_unheard()
                if certain and (site, part) in needed:
                    raise ApplyError(f"site:{site}", f"{part} is miswired: {reason}")
                self._result.warnings.append(f"site:{site}: {part}: {reason}")
            down = (link for link in sorted(switch.links_down()) if (site, f"link:{link}") in needed)
            self._result.warnings.extend(f"site:{site}: link:{link} has no carrier" for link in down)


def _unattended(scenario: Scenario, plan: Plan) -> Iterator[str]:
    switches = {each.name for each in plan.devices if each.kind == "p4"}
    for each in plan.instances:
        if each.device in switches and each.function and host_for(scenario.functions[each.function]) == "nat":
            yield f"{each.name} is on a P4 switch, and opens flows only while `nfweave serve` runs the network"


def _ports_needed(plan: Plan) -> set[tuple[str, str]]:
    """Each is a site, and link:NAME, device:NAME or `hosts`."""
    needed = {(each.site, f"device:{each.name}") for each in plan.devices}
    for chain in plan.chains:
        needed |= {(walk.sites[end], "hosts") for walk in chain.walks for end in (0, -1)}
        walks: list[Walk | Detour] = [*chain.walks, *(detour for route in chain.routes for detour in route.detours)]
        for walk in walks:
            needed |= {(site, f"link:{link}") for n, link in enumerate(walk.links) for site in walk.sites[n : n + 2]}
    return needed


def _check_claims(deployments: Mapping[str, Deployment], kept: Mapping[str, Layout]) -> None:
    claims = Claims()
    for chain, layout in kept.items():
        ends = ((site, each) for site, steering in layout.steerings.items() for each in steering.classifiers)
        claims.put(chain, [Claim(site, each.match, each.reverse, each.answers) for site, each in ends])
    for chain, deployment in deployments.items():
        if met := claims.rival(chain, deployment.claims):
            cause = (
                f"'{chain}' claims packets at '{met[1].site}' that '{met[0]}' has, which runs but is not in the plan"
            )
            raise InputError(Fault(cause, "add --prune to remove the chains that the plan lacks"))


def _fence(parts: Mapping[str, Part], token: int, step: int = 1) -> int:
    """Agents may remember a higher token than switches that have restarted, and do not tell it."""
    for name, part in parts.items():
        try:
            part.heartbeat(token)
        except StaleTokenError as error:
            if token >= _HIGHEST_TOKEN:
                raise ApplyError(name, str(error)) from error
            return _fence(parts, token + step, 2 * step)
        except DriverError as error:
            raise ApplyError(name, str(error)) from error
    return token


def _listen(switches: Mapping[str, OpenFlowSwitch]) -> None:
    """Until each has heard its neighbours, or has had the rounds after which it says that it does not."""
    for _ in range(ROUNDS):
        for switch in switches.values():
            switch.announce()
        deadline = time.monotonic() + _ROUND_SECONDS
        while time.monotonic() < deadline:
            if not any(switch.links_unheard() for switch in switches.values()):
                return
            time.sleep(0.01)
