"""A plan, on one screen."""

from nfweave.cli.tables import console, table
from nfweave.dashboards import figures
from nfweave.dashboards.formats import some
from nfweave.models.plan import ChainPlan, Plan
from nfweave.models.scenario import Scenario
from nfweave.models.units import RATE, TIME

_ROWS = 12
_GAP = 3


def print_plan(scenario: Scenario, plan: Plan) -> None:
    terminal = console()
    terminal.print(
        f"{plan.name}: {figures.verdict(scenario, plan)}", style="bold green" if plan.complete else "bold red"
    )
    terminal.print(f"Cost {figures.money(plan.cost, plan)} over {plan.horizon_months} months; {figures.proof(plan)}.")
    if bill := figures.bill(scenario, plan):
        rows = [(row.item, some(row.where), row.quantity, figures.money(row.cost, plan)) for row in bill]
        terminal.print("", table(("Item", "Where", "Quantity", "Cost"), rows[: 2 * _ROWS], range(2)), sep="")
    accepted = [entry for entry in plan.chains if entry.accepted]
    if len(accepted) > _ROWS:
        accepted.sort(key=lambda entry: -figures.tightness(scenario.chains[entry.name], entry))
        terminal.print(f"\nThe {_ROWS} chains closest to their bounds, of {len(accepted):,}:", end="")
    if accepted:
        hosts = {instance.name: instance.device for instance in plan.instances}
        headings = "Chain", "Runs on", "Rate", "Bound", "Planned p99", "Simulated p99"
        lines: list[tuple[str, ...]] = [headings, *(_row(scenario, each, hosts) for each in accepted[:_ROWS])]
        widths = [max(map(len, column)) + _GAP for column in zip(*lines, strict=True)]
        # In a narrow terminal the devices give way, rather than every name being folded.
        texts = 2 if sum(widths) <= terminal.width + _GAP else 1
        lines = [(*line[:texts], *line[2:]) for line in lines]
        terminal.print("", table(lines[0], lines[1:], range(texts)), sep="")
    left_out = [f"Refused {entry.name}: {entry.reason}" for entry in plan.refused]
    left_out += [f"Not placed {entry.name}: {entry.reason}." for entry in plan.unplaced]
    if len(left_out) > _ROWS:
        left_out[_ROWS:] = [f"... and {len(left_out) - _ROWS:,} more, in the report and in plan.json."]
    for remarks, style in ((left_out, "red"), ([f"Note: {note}" for note in figures.notes(plan)], "yellow")):
        if remarks:
            terminal.print("\n" + "\n".join(remarks), style=style, soft_wrap=True)


def _row(scenario: Scenario, entry: ChainPlan, hosts: dict[str, str]) -> tuple[str, ...]:
    chain = scenario.chains[entry.name]
    return (
        entry.name,
        some(list(dict.fromkeys(hosts[instance] for walk in entry.walks for instance in walk.instances))),
        RATE.show(chain.rate),
        TIME.show(chain.max_latency) if chain.max_latency else "-",
        figures.microseconds(entry.latency_us),
        figures.microseconds(entry.simulated.worst_p99_us if entry.simulated else None),
    )
