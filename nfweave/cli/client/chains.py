"""`nfweave chains`."""

import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import typer

from nfweave.cli.client.calling import PATIENCE, Most, OfTenant, Timeout, Wait, command, group
from nfweave.cli.client.display import Columns, fields, figure, moment, print_fields, print_table, shown, table
from nfweave.cli.client.inputs import File, OptionalFile, Settings, body, read_body, seconds
from nfweave.cli.client.service import Service, path, stop
from nfweave.cli.client.waiting import operate, settled
from nfweave.cli.options import INCOMPLETE
from nfweave.models.errors import Fault, InputError, shorten

commands = typer.Typer()
_chains = group(commands, "chains", "Quote, book, change and delete chains on a running service.")

ChainName = Annotated[str, typer.Argument(metavar="CHAIN", help="Its id, or its name.")]
IfRevision = Annotated[int | None, typer.Option(metavar="N", help="Only if nobody has changed it since.")]

_BRIEF: Columns = {key: key for key in ("id", "name", "tenant", "state", "from", "to", "functions", "rate")}
_PLANNED: Columns = {"planned p99": figure("latency_us", "us"), "availability": figure("availability", "availability")}
_FULL: Columns = {
    **_BRIEF,
    **{key: key for key in ("reverse_rate", "max_latency", "min_availability")},
    **_PLANNED,
    **{key: key for key in ("inserted", "revision", "applied_revision", "error")},
    "updated": moment("updated"),
}
_QUOTE: Columns = {
    "accepted": "accepted",
    **_PLANNED,
    "protected": "protected",
    "cost": lambda quote: shown(quote["cost"], "money", quote["currency"]),
    "monthly": lambda quote: shown(quote["monthly_cost"], "money", quote["currency"]),
    "limit": lambda quote: _limit(quote["limits"], ""),
    "limit back": lambda quote: _limit(quote["limits"], "reverse_"),
    "with its branches on demand": lambda quote: _outlook(quote.get("on_demand"), quote["currency"]),
}
_PERIOD: Columns = {"from": moment("start"), "to": moment("end")}
_SLA: Columns = {
    **_PERIOD,
    **{key: figure(f"{key}_seconds", "seconds") for key in ("measured", "unknown", "down")},
    "availability": figure("availability", "availability"),
    "min_availability": figure("min_availability", "availability"),
    "p99": figure("p99_us", "us"),
    "max_latency": figure("max_latency_us", "us"),
    "loss": figure("loss", "share"),
    "outages": "outage_count",
}


def _limit(limits: Any, way: str) -> str:
    return f"{shown(limits[f'{way}rate_bps'], 'bps')}, {limits[f'{way}packets_per_second']:,} packets/s"


def _outlook(outlook: Any, currency: str) -> str:
    if not (outlook and outlook["fits"]):
        return "no room for them now" if outlook else "-"
    return f"{shown(outlook['monthly_cost'], 'money', currency)} a month, p99 {shown(outlook['latency_us'], 'us')}"


def chain_id(service: Service, chain: str, tenant: str | None) -> str:
    if re.fullmatch(r"[0-9a-f]{26}", chain):
        return chain
    ids = [each["id"] for each in service.items("chains", name=chain, tenant=tenant)]
    if not ids:
        raise InputError(Fault(f"no chain is called {shorten(chain)}", "`nfweave chains list` shows them"))
    if len(ids) > 1:
        raise InputError(Fault(f"{len(ids)} chains are called {shorten(chain)}", f"give an id: {shown(ids)}"))
    return str(ids[0])


def guard(revision: int | None) -> dict[str, str]:
    return {} if revision is None else {"If-Match": f'"{revision}"'}


def _print_chain(chain: Any) -> None:
    print_fields(chain, _FULL)
    for route in chain.get("routes", ()):
        for name, walk in (("route", route), ("backup", route["backup"])):
            if walk:
                print(f"{name}: {' > '.join(walk['sites'])}, through {', '.join(walk['instances']) or 'no function'}")


@command(_chains, "quote")
def quote(
    service: Service,
    file: File,
    settings: Settings = None,
    tenant: OfTenant = None,
    instead_of: Annotated[str | None, typer.Option(metavar="CHAIN", help="Quote it as a change to this one.")] = None,
) -> None:
    """See what a chain would get and cost. Nothing is reserved."""
    spec, replaced = read_body(file, settings), instead_of and chain_id(service, instead_of, tenant)
    answer = service.call("POST", "quotes", spec, tenant=tenant, chain=replaced)
    service.show(answer, fields(_QUOTE if answer["accepted"] else {"accepted": "accepted"}))
    if not answer["accepted"]:
        stop(INCOMPLETE, f"Refused: {answer['reason']}")


@command(_chains, "create")
def create(
    service: Service,
    file: File,
    settings: Settings = None,
    tenant: OfTenant = None,
    key: Annotated[str | None, typer.Option(metavar="TEXT", help="Given again, it books no second chain.")] = None,
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """Book a chain, written as in a scenario."""
    spec, headers = read_body(file, settings), {"Idempotency-Key": path(key or secrets.token_hex(16))}
    chain = settled(
        service, "chain", lambda: service.call("POST", "chains", spec, headers, tenant=tenant), timeout, wait=wait
    )
    service.show(chain, _print_chain)
    if chain["state"] not in ("pending", "active"):
        raise typer.Exit(INCOMPLETE)


@command(_chains, "list")
def list_(
    service: Service,
    state: Annotated[
        Literal["pending", "active", "degraded", "failed", "deleting"] | None, typer.Option(help="Only those in it.")
    ] = None,
    tenant: OfTenant = None,
    most: Most = 0,
) -> None:
    """List chains, oldest first."""
    service.show({"items": service.items("chains", most, state=state, tenant=tenant)}, table(_BRIEF))


@command(_chains, "show")
def show(service: Service, chain: ChainName, tenant: OfTenant = None) -> None:
    """Show a chain's state and routes; with --json, all its keys."""
    service.show(service.get(f"chains/{chain_id(service, chain, tenant)}"), _print_chain)


@command(_chains, "change")
def change(
    service: Service,
    chain: ChainName,
    file: OptionalFile = None,
    settings: Settings = None,
    tenant: OfTenant = None,
    if_revision: IfRevision = None,
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """Change the keys given; null removes one. If it fails, the old chain keeps running."""
    patch, where = read_body(file, settings), f"chains/{chain_id(service, chain, tenant)}"
    operate(service, lambda: service.call("PATCH", where, patch, guard(if_revision)), timeout, wait=wait)


@command(_chains, "move")
def move(
    service: Service,
    chain: ChainName,
    device: Annotated[str, typer.Argument(metavar="DEVICE", help="Where it goes.")],
    function: Annotated[str | None, typer.Option(metavar="NAME", help="Move only this function.")] = None,
    share: Annotated[str, typer.Option(metavar="SHARE", help="Of its flows, such as 25%.")] = "100%",
    tenant: OfTenant = None,
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """Move a running chain to a device, with its flows and no break. For operators."""
    where = f"chains/{chain_id(service, chain, tenant)}/move"
    asked = body(device=device, function=function, share=share)
    operate(service, lambda: service.call("POST", where, asked), timeout, wait=wait)


@command(_chains, "delete")
def delete(
    service: Service,
    chain: ChainName,
    tenant: OfTenant = None,
    if_revision: IfRevision = None,
    wait: Wait = True,
    timeout: Timeout = PATIENCE,
) -> None:
    """Delete a chain. Its SLA history stays, under its id."""
    where = f"chains/{chain_id(service, chain, tenant)}"
    operate(service, lambda: service.call("DELETE", where, None, guard(if_revision)), timeout, wait=wait)


@command(_chains, "sla")
def sla(
    service: Service,
    chain: ChainName,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Like 2031-01-31, or 7d for so long ago.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="Default: now.")] = None,
    tenant: OfTenant = None,
) -> None:
    """Show the availability, p99, loss and outages that were measured."""

    def print_report(report: Any) -> None:
        print_fields(report, _SLA)
        if report["outages"]:
            print_table(report["outages"], {**_PERIOD, "down": figure("seconds", "seconds")})

    period = {"from": start and _moment(start, "--from"), "to": end and _moment(end, "--to")}
    service.show(service.get(f"chains/{chain_id(service, chain, tenant)}/sla", **period), print_report)


def _moment(text: str, option: str) -> str:
    """In UTC, unless it says otherwise."""
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        given = datetime.now(UTC) - timedelta(seconds=seconds(text, option))
    return given.replace(tzinfo=given.tzinfo or UTC).isoformat()
