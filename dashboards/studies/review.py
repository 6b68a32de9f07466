"""The pages of `verify` and `simulate`."""

from nfweave.dashboards.formats import counted, show, some
from nfweave.dashboards.page import Axis, Bars, Card, Chart, Column, Map, Page, Table
from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.models.studies.review import ChainReview, Review

_BARS = 15
_FINDINGS = Column("rule", "Rule"), Column("message", "Finding"), Column("misstated", "Only a figure")
_CHAINS = (
    Column("name", "Chain"),
    Column("holds", "Holds"),
    Column("max_latency_us", "Bound", "us"),
    Column("stated_us", "The plan says", "us"),
    Column("p99_us", "Simulated p99", "us"),
    Column("max_loss", None),
    Column("loss", "Loss", "share"),
    Column("packets", "Packets", "count", brief=False),
)
_QUEUES = (
    Column("name", "Link or instance"),
    Column("towards", "Towards"),
    Column("utilization", "Busy", "share"),
    Column("mean_wait_us", "Mean wait", "us"),
    Column("max_wait_us", "Longest wait", "us"),
    Column("packets", "Packets", "count"),
    Column("dropped", "Dropped", "count"),
)


def _findings(answer: Review) -> Table:
    return Table("findings", "What the verifier found", _FINDINGS, list(map(dict, answer.findings)), on_screen=20)


def _map(answer: Review, scenario: Scenario) -> list[Map]:
    plan = answer.plan
    return [Map("The network", scenario.network, plan, scenario.max_utilization)] if plan and plan.links else []


def verify_page(answer: Review, scenario: Scenario, given: Plan) -> Page:
    faults = sum(not each.misstated for each in answer.findings)
    degraded = [each.name for each in given.chains if each.degraded]
    verdict = "The plan is sound" + ", but it leaves something out" * (not given.complete) + "."
    verdict += f" It carries {some(degraded)} degraded, below what was asked." * bool(degraded)
    if answer.findings:
        wrong = f"The placement is sound, but the plan misstates {counted(len(answer.findings), 'figure')}."
        verdict = f"The plan has {counted(faults, 'fault')}." if faults else wrong
    cards = [
        Card(
            "Chains accepted",
            f"{len(given.chains) - len(given.refused):,}",
            f"of the {len(given.chains):,} that it lists",
        )
    ]
    if answer.plan:
        stated = f"reserving only what it carries; the plan says {show(given.cost, 'money', scenario.currency)}"
        cards.append(Card("Cost", show(answer.plan.cost, "money", scenario.currency), stated))
    stopped = any(each.rule == "structure" for each in answer.findings)
    return Page(
        "verify",
        scenario.name,
        verdict,
        good=answer.sound and given.complete and not degraded,
        cards=cards,
        sections=[_findings(answer), *_map(answer, scenario)],
        notes=["Capacity, latency, availability and cost are checked once the structure is sound."] * stopped,
    )


def _tightness(chain: ChainReview) -> float:
    return (chain.p99_us or 0) / chain.max_latency_us if chain.max_latency_us else 0


def simulate_page(answer: Review, scenario: Scenario, given: Plan) -> Page:
    chains = sorted(answer.chains, key=lambda each: (each.holds, -_tightness(each)))
    run = answer.plan.simulation if answer.plan else None
    queues = sorted(run.queues if run else (), key=lambda each: (-each.dropped, -each.utilization))
    bounded = [each for each in chains if each.max_latency_us][:_BARS]
    charts: list[Chart] = [
        Bars(name, title, Axis(axis, "share"), labels, {axis: shares})
        for name, title, axis, labels, shares in (
            (
                "latency",
                "Closest to their bounds",
                "Simulated p99, of the bound",
                [each.name for each in bounded],
                list(map(_tightness, bounded)),
            ),
            (
                "queues",
                "The busiest queues",
                "Busy",
                [f"{each.name} → {each.towards}" if each.towards else each.name for each in queues[:_BARS]],
                [each.utilization for each in queues[:_BARS]],
            ),
        )
        if labels
    ]
    faults = sum(not each.misstated for each in answer.findings)
    held = sum(each.holds for each in chains)
    verdict = f"{held:,} of {counted(len(chains), 'accepted chain')} kept their SLA in simulation."
    return Page(
        "simulate",
        scenario.name,
        verdict + f" The verifier finds {counted(faults, 'fault')}." * bool(faults),
        good=answer.sound and given.complete,
        cards=[
            Card("Packets", f"{run.packets:,}", f"over {show(run.duration_us, 'us')}"),
            Card("Dropped", f"{sum(each.dropped for each in queues):,}"),
        ]
        if run
        else [],
        sections=[
            _findings(answer),
            *charts,
            Table("chains", "Chains", _CHAINS, list(map(dict, chains))),
            Table("queues", "Queues", _QUEUES, list(map(dict, queues)), on_screen=0),
            *_map(answer, scenario),
        ],
        notes=[f"The plan refuses {counted(len(given.refused), 'chain')}."] * bool(given.refused),
        method="These figures are simulated, packet by packet. Nothing here was measured on a real network.",
    )
