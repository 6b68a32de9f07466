"""`nfweave tenants`, `tokens` and `whoami`."""

from typing import TYPE_CHECKING, Annotated

import typer

from nfweave.cli.client.calling import OfTenant, command, group
from nfweave.cli.client.display import Columns, fields, figure, moment, table
from nfweave.cli.client.inputs import body
from nfweave.cli.client.service import Service, path, say
from nfweave.models.errors import Fault, InputError, shorten

if TYPE_CHECKING:
    from nfweave.models.readers.document import Document

commands = typer.Typer()
_tenants = group(commands, "tenants", "Manage a running service's tenants, prefixes and quotas.")
_tokens = group(commands, "tokens", "Issue, list and revoke a running service's tokens.")

_Name = Annotated[str, typer.Argument(metavar="NAME")]
_Prefixes = Annotated[
    list[str] | None, typer.Option("--prefix", metavar="CIDR", help="Repeat it for each of the tenant's prefixes.")
]
_MaxChains = Annotated[str | None, typer.Option(metavar="N", help="Its quota of chains, or none.")]
_MaxRate = Annotated[str | None, typer.Option(metavar="RATE", help="For both directions of all its chains, or none.")]

_STANDING: Columns = {
    "chains": "chains",
    "max chains": "max_chains",
    "rate": figure("rate_bps", "bps"),
    "max rate": figure("max_rate_bps", "bps"),
    "prefixes": lambda tenant: ", ".join(tenant["prefixes"]) or "-",
}
_TENANT: Columns = {"name": "name", **_STANDING}
_TOKEN: Columns = {
    "id": "id",
    "holder": lambda token: f"tenant {token['tenant']}" if token["tenant"] else "operator",
    "label": "label",
    **{key: moment(key) for key in ("created", "expires", "revoked")},
}


def _terms(name: str, prefixes: list[str] | None, max_chains: str | None, max_rate: str | None) -> "Document":
    try:
        most = None if max_chains in (None, "none") else int(max_chains or "")
    except ValueError:
        raise InputError(
            Fault(f"--max-chains {shorten(max_chains)} is not a number", "write digits, or none")
        ) from None
    terms = body(name=name, prefixes=prefixes, max_chains=most, max_rate=max_rate)
    terms.data.update({key: None for key, v in (("max_chains", max_chains), ("max_rate", max_rate)) if v == "none"})
    return terms


@command(commands, "whoami")
def whoami(service: Service) -> None:
    """Show whose token this is, and how much of its quota is used."""
    service.show(service.get("me"), fields({"tenant": "tenant", "operator": "operator", **_STANDING}))


@command(_tenants, "list")
def list_tenants(service: Service) -> None:
    """List tenants, with their quotas and use."""
    service.show({"items": service.items("tenants")}, table(_TENANT))


@command(_tenants, "show")
def show_tenant(service: Service, name: _Name) -> None:
    """Show one."""
    service.show(service.get(path("tenants", name)), fields(_TENANT))


@command(_tenants, "create")
def create_tenant(
    service: Service, name: _Name, prefixes: _Prefixes = None, max_chains: _MaxChains = None, max_rate: _MaxRate = None
) -> None:
    """Create a tenant. It then needs a token."""
    service.show(service.call("POST", "tenants", _terms(name, prefixes, max_chains, max_rate)), fields(_TENANT))


@command(_tenants, "change")
def change_tenant(
    service: Service, name: _Name, prefixes: _Prefixes = None, max_chains: _MaxChains = None, max_rate: _MaxRate = None
) -> None:
    """Change the terms given. Prefixes replace the whole list."""
    terms = _terms(name, prefixes, max_chains, max_rate)
    service.show(service.call("PATCH", path("tenants", name), terms), fields(_TENANT))


@command(_tenants, "delete")
def delete_tenant(service: Service, name: _Name) -> None:
    """Delete a tenant that has no chains, and its tokens."""
    service.do("DELETE", path("tenants", name), f"Deleted {name}")


@command(_tokens, "list")
def list_tokens(service: Service, tenant: OfTenant = None) -> None:
    """List tokens, without their secrets."""
    service.show({"items": service.items("tokens", tenant=tenant)}, table(_TOKEN))


@command(_tokens, "create")
def create_token(
    service: Service,
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="For this tenant.")] = None,
    operator: Annotated[bool, typer.Option("--operator", help="For an operator.")] = False,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90d or 2031-01-31.")] = None,
) -> None:
    """Print a new token, this once."""
    token = service.call("POST", "tokens", body(tenant=tenant, operator=operator, label=label, expires=expires))
    service.show(token, lambda _: print(token["token"]))
    say(f"Its id is {token['id']}")


@command(_tokens, "revoke")
def revoke_token(service: Service, token: Annotated[str, typer.Argument(metavar="ID", help="Not its secret.")]) -> None:
    """Revoke a token."""
    service.do("DELETE", path("tokens", token), f"Revoked {token}")
