"""`nfweave live`."""

from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer

from nfweave.cli.client.calling import PATIENCE, Timeout, Wait, command, group
from nfweave.cli.client.display import Columns, fields, figure, print_fields, print_table, shown
from nfweave.cli.client.inputs import OptionalFile, body, read_body
from nfweave.cli.client.service import Service, path, stop
from nfweave.cli.client.waiting import operate
from nfweave.cli.options import INCOMPLETE
from nfweave.models.errors import Fault, InputError

commands = typer.Typer()
_live = group(commands, "live", "See, study and re-optimise a running service's plan.")

_ROUTED: Columns = {
    "chain": "name",
    "planned p99": figure("latency_us", "us"),
    "availability": figure("availability", "availability"),
    "routes": lambda chain: (
        "; ".join(" > ".join(route["sites"]) for route in chain["routes"]) or shown(chain["reason"])
    ),
}


@command(_live, "plan")
def plan(service: Service) -> None:
    """Show what runs where; with --json, as a plan.json."""

    def print_plan(plan: Any) -> None:
        kinds = Counter(each["kind"] for each in plan["devices"])
        devices = shown([f"{count} {kind}" for kind, count in kinds.items()])
        print_fields(plan, {"cost": figure("cost", "money"), "devices in use": lambda _: devices})
        print_table(plan["chains"], _ROUTED)

    service.show(service.get("plan"), print_plan)


@command(_live, "catalogue")
def catalogue(service: Service) -> None:
    """List the functions and sites that a chain may name."""

    def print_catalogue(offered: Any) -> None:
        print_table(offered["functions"], {"function": "name", "runs on": "kinds", "description": "description"})
        print()
        print_table(offered["sites"], {"site": "name", "prefix": "prefix"})

    service.show(service.get("catalogue"), print_catalogue)


@command(_live, "check")
def check(service: Service) -> None:
    """Verify the live plan, and compare the ledger with the stored chains."""
    audit = service.get("ledger/audit")
    service.show(audit, fields({"clean": "clean", "chains": "chains"}))
    if not audit["clean"]:
        stop(INCOMPLETE, "\n".join(audit["faults"]))


@command(_live, "protection")
def protection(service: Service) -> None:
    """Show how far backups lag, how long failovers took, and the chains that lack a backup."""

    def failovers(key: str) -> Callable[[Any], str]:
        return lambda now: (
            f"{now[key]['count']}, the last in {now[key]['last_seconds']} s" if now[key]["count"] else "0"
        )

    def print_protection(now: Any) -> None:
        lag: Columns = {"backups lag by": lambda _: f"{now['replicated']['lag_seconds']} s"}
        moves: Columns = {"onto backups": failovers("onto_backups"), "onto new routes": failovers("onto_new_routes")}
        print_fields(now, {"protected": "protected", "exposed": "exposed", **lag, **moves})
        if now["exposed"]:
            print_table(now["first_exposed"], {"exposed": "name", "tenant": "tenant", "id": "id"})

    service.show(service.get("protection"), print_protection)


@command(_live, "whatif")
def whatif(
    service: Service,
    file: OptionalFile = None,
    fail: Annotated[
        list[str] | None, typer.Option(metavar="KIND:NAME", help="A device, link, site or domain that fails.")
    ] = None,
    scale: Annotated[
        list[str] | None, typer.Option(metavar="[CHAIN=]FACTOR", help="Multiply all demand, or some chains'.")
    ] = None,
    buy: Annotated[bool, typer.Option("--buy", help="Also use devices that are not present.")] = False,
    simulate: Annotated[bool, typer.Option(help="Check the new plan packet by packet.")] = False,
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """See what failures, or a file of changes, would do. Nothing is changed."""
    factors = {pattern or "*": factor for pattern, _, factor in (each.rpartition("=") for each in scale or ())}
    if not (file or fail or factors):
        raise InputError(Fault("nothing is asked", "name a FILE of changes, or use --fail or --scale"))
    changes, more = read_body(file) if file else body(), body(fail=fail, scale=factors or None, buy=buy or None).data
    for key in more.keys() & changes.data.keys():
        changes.fail([key], f"--{key} is given too", "keep one of the two")
    changes.data.update(more)
    operate(service, lambda: service.call("POST", "whatifs", changes, simulate=simulate), timeout, wait=wait)


@command(_live, "optimise")
def optimise(
    service: Service,
    time_limit: Annotated[str, typer.Option(metavar="TIME", help="How long to search.")] = "10s",
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """Preview a cheaper plan. Nothing moves until it is applied."""
    operate(service, lambda: service.call("POST", "optimisations", body(time_limit=time_limit)), timeout, wait=wait)


@command(_live, "apply")
def apply(
    service: Service,
    preview: Annotated[str, typer.Argument(metavar="ID", help="The id that optimise printed.")],
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """Make a preview's moves."""
    operate(service, lambda: service.call("POST", path("optimisations", preview, "apply")), timeout, wait=wait)
