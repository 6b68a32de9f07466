"""Where a packet would go, and why."""

from collections.abc import Collection, Iterable, Iterator
from ipaddress import ip_address

from nfweave.api.starting import PlanLike, Subject, scenario_of, situation_of
from nfweave.models.claims import Prefix, ends_of
from nfweave.models.deployment import Deployment
from nfweave.models.errors import BadValueError, Fault, InputError, bad_input, check_known
from nfweave.models.flows import Address, FlowKey
from nfweave.models.memory import collecting_seldom
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.validation import validate
from nfweave.models.rules import Match
from nfweave.models.scenario import Scenario
from nfweave.models.switching import WITH_PORTS
from nfweave.models.trace import Question, Trace
from nfweave.orchestrator.deployments import deployments_of
from nfweave.southbound.compiler import CompileError
from nfweave.southbound.openflow.tracing import NetworkModel

_USUAL_PORTS = 40000, 443
_ELSEWHERE = {4: ip_address("192.0.2.1"), 6: ip_address("2001:db8::1")}


@collecting_seldom()
def trace(
    scenario: Subject,
    plan: PlanLike | None = None,
    *,
    chain: str | None = None,
    src: str | Address | None = None,
    dst: str | Address | None = None,
    proto: str | int | None = None,
    src_port: int | None = None,
    dst_port: int | None = None,
    site: str | None = None,
    fragment: bool = False,
    down: str | Iterable[str] = (),
    progress: Progress = silent,
) -> Trace:
    """Follow a packet, and its reply, through the rules that the plan compiles to. No switch is needed.

    Give `src` and `dst`, or a `chain` whose match fills in what is left out. It enters at `site`: by default the
    chain's, or the one that has `src`. `down` holds links' names, or link:NAME, site:NAME and device:NAME.
    """
    header = {"src": src, "dst": dst, "proto": proto, "src_port": src_port, "dst_port": dst_port}
    keys = header | {
        "chain": chain,
        "site": site,
        "fragment": fragment,
        "down": down if isinstance(down, str) else [*down],
    }
    asked, loaded = validate(Question, keys), scenario_of(scenario)
    with bad_input():
        key = _packet(asked, loaded)
        check_known("site", [asked.site] if asked.site else [], loaded.network.sites)
        planned = situation_of(scenario if plan is None else loaded, plan, progress, simulate=True).plan
        entry, failed = _entry(asked, key, loaded), list(_parts(asked.down, loaded, planned))
    for refused in (each for each in planned.refused if each.name == asked.chain):
        raise InputError(Fault(f"the plan refuses the chain '{refused.name}'", refused.reason))
    try:
        deployments, notes = _deployments(loaded, planned, asked.chain)
        network = NetworkModel(loaded, deployments)
    except CompileError as error:
        raise InputError(Fault(str(error), None, loaded.file)) from None
    there, leaves = network.send(entry, key, failed, fragment=asked.fragment)
    two_way = there.delivered and there.chain and loaded.chains[there.chain].rate_back
    reply = network.send(there.sites[-1], leaves.mirrored(), failed)[0] if two_way else None
    return there.model_copy(update={"reply": reply, "notes": notes})


def _deployments(scenario: Scenario, plan: Plan, chain: str | None) -> tuple[dict[str, Deployment], list[str]]:
    """Planning lets chains claim the same packets. One that is named can still be followed by itself."""
    try:
        return deployments_of(scenario, plan), []
    except InputError as error:
        if chain is None:
            raise
        alone = plan.model_copy(update={"chains": [each for each in plan.chains if each.name == chain]})
        note = f"Only '{chain}' is modelled. The whole plan could not be applied, as {error.faults[0].cause}."
        return deployments_of(scenario, alone), [note]


def _packet(asked: Question, scenario: Scenario) -> FlowKey:
    match = Match()
    if asked.chain:
        check_known("chain", [asked.chain], scenario.chains)
        match = next((each for each, _ in ends_of(scenario.chains[asked.chain], scenario).forward), match)
    elif not (asked.src and asked.dst):
        raise BadValueError("there is no packet to trace", "give a chain, or both src and dst")
    version = next((each.version for each in (asked.src, asked.dst, match.src, match.dst) if each), 4)
    src, dst = asked.src or _within(match.src, version), asked.dst or _within(match.dst, version)
    if src.version != dst.version:
        raise BadValueError(f"{src} and {dst} are of different IP versions", "give both of one")
    proto = next(each for each in (asked.proto, match.proto, 6) if each is not None)
    given = asked.src_port, asked.dst_port
    if proto not in WITH_PORTS:
        if given != (None, None):
            raise BadValueError("packets of this protocol have no ports", "use tcp, udp or sctp")
        return FlowKey(src, dst, proto, 0, 0)
    ports = [
        port if port is not None else usual if low <= usual <= high else low
        for port, usual, (low, high) in zip(given, _USUAL_PORTS, match.port_ranges, strict=True)
    ]
    return FlowKey(src, dst, proto, *ports)


def _within(prefix: Prefix | None, version: int) -> Address:
    """The first address is usually the network's, and the second its gateway's."""
    return prefix[min(2, prefix.num_addresses - 1)] if prefix and prefix.prefixlen else _ELSEWHERE[version]


def _entry(asked: Question, key: FlowKey, scenario: Scenario) -> str:
    if site := asked.site or (asked.chain and scenario.chains[asked.chain].source):
        return site
    homes = [each for each in scenario.network.sites.values() if key.src in each.prefix]
    if homes:
        return max(homes, key=lambda each: each.prefix.prefixlen).name
    sites = {each.source for each in scenario.chains.values() if each.match and key.fits(each.match)}
    if len(sites) != 1:
        raise BadValueError(f"no site's prefix holds {key.src}", "name the site where the packet enters")
    return sites.pop()


def _parts(names: Iterable[str], scenario: Scenario, plan: Plan) -> Iterator[str]:
    known: dict[str, Collection[str]] = {
        "link": scenario.network.links,
        "site": scenario.network.sites,
        "device": [x.name for x in plan.devices],
    }
    for given in names:
        kind, _, name = given.partition(":")
        if given in scenario.network.links or kind not in known:
            kind, name = "link", given
        check_known(kind, [name], known[kind])
        yield f"{kind}:{name}"
