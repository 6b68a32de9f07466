"""`nfweave events`, `operations` and `audit`."""

import json
import time
from typing import Annotated, Any, Literal

import typer

from nfweave.cli.client.calling import PATIENCE, Most, OfTenant, Timeout, Wait, command, group
from nfweave.cli.client.display import moment, pairs, printable, table
from nfweave.cli.client.service import Service, path
from nfweave.cli.client.waiting import OPERATION, operate

commands = typer.Typer()
_operations = group(commands, "operations", "Follow a running service's changes, drains and studies.")


@command(_operations, "list")
def list_operations(
    service: Service,
    state: Annotated[Literal["pending", "succeeded", "failed"] | None, typer.Option(help="Only those in it.")] = None,
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Such as change or drain.")] = None,
    most: Most = 50,
) -> None:
    """List operations, newest first."""
    found = service.items("operations", most, state=state, kind=kind)
    service.show({"items": found}, table({**OPERATION, "error": "error"}))


@command(_operations, "show")
def show_operation(
    service: Service,
    operation: Annotated[str, typer.Argument(metavar="ID")],
    wait: Wait = False,
    timeout: Timeout = PATIENCE,
) -> None:
    """Show an operation and its result."""
    operate(service, lambda: service.get(path("operations", operation)), timeout, wait=wait)


@command(commands, "events")
def events(
    service: Service,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until interrupted. --json then prints one event a line.")
    ] = False,
    last: Annotated[int, typer.Option(metavar="N", min=1, help="Start so many back.")] = 20,
    after: Annotated[int | None, typer.Option(metavar="ID", min=0, help="Start after this one instead.")] = None,
) -> None:
    """Show what has happened on a running service."""

    def print_event(event: Any) -> None:
        words = str(event["id"]), moment("time")(event), event["kind"], event["chain"], pairs(event["detail"])
        print(json.dumps(event) if service.as_json else printable("  ".join(filter(None, words))), flush=True)

    found = service.events(after=after, last=last, follow=False)
    if not follow:
        service.show({"items": list(found)}, lambda page: list(map(print_event, page["items"])))
    while follow:
        for event in found:
            print_event(event)
            after = event["id"]
        time.sleep(0.2)
        found = service.events(after=after or 0, follow=True)


@command(commands, "audit")
def audit(service: Service, tenant: OfTenant = None, most: Most = 50) -> None:
    """Show who changed what on a running service, newest first."""
    columns = {"time": moment("time"), **{key: key for key in ("actor", "tenant", "action", "target", "outcome")}}
    service.show({"items": service.items("audit", most, tenant=tenant)}, table(columns))
