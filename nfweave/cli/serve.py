"""The commands that run the service and let people into it."""

from pathlib import Path
from typing import Annotated

import typer

from nfweave.cli.options import DEFAULT_DATABASE, DatabaseOption, ScenarioArgument

commands = typer.Typer()


@commands.command()
def serve(
    scenario: ScenarioArgument,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8000,
    db: DatabaseOption = DEFAULT_DATABASE,
    wiring: Annotated[
        Path | None,
        typer.Option(metavar="FILE", envvar="NFWEAVE_WIRING", help="How to reach real switches and servers."),
    ] = None,
    driver: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: network with --wiring, or else simulated.")
    ] = None,
    take_over: Annotated[
        bool, typer.Option("--take-over", help="Even if the switches hold chains that the database lacks. They go.")
    ] = False,
    simulate: Annotated[bool, typer.Option(help="Check chains packet by packet before applying them.")] = True,
    rate_limit: Annotated[
        int, typer.Option(metavar="N", min=0, help="Requests a second for each token; 0 is no limit.")
    ] = 1000,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
) -> None:
    """Run the REST API and the web UI. The first start prints an operator token."""
    import nfweave
    from nfweave.orchestrator.rest.listening import Listener, Tls

    if tls_key and not tls_cert:
        raise typer.BadParameter("it needs --tls-cert", param_hint="--tls-key")
    driver = driver or ("network" if wiring else "simulated")
    if wiring and driver == "simulated":
        raise typer.BadParameter("the simulated driver has no use for it", param_hint="--wiring")
    listener = Listener(host, port, Tls(tls_cert, tls_key) if tls_cert else None)
    with listener.socket:
        loaded = nfweave.load(scenario)

        from nfweave.orchestrator.rest import server
        from nfweave.orchestrator.service.worker import Settings

        settings = Settings(db, driver, simulate, str(wiring.absolute()) if wiring else None)
        server.serve(loaded, listener, settings, rate_limit, take_over=take_over)


@commands.command()
def token(
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="For this tenant, created if need be.")] = None,
    prefix: Annotated[
        list[str] | None, typer.Option(metavar="CIDR", help="Grant the tenant these addresses too. May be repeated.")
    ] = None,
    operator: Annotated[bool, typer.Option("--operator", help="For an operator.")] = False,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for.")] = None,
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90d or 2031-01-31.")] = None,
    db: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Print a new bearer token for the service."""
    if operator == (tenant is not None):
        raise typer.BadParameter("give either --tenant NAME or --operator")
    if operator and prefix:
        raise typer.BadParameter("an operator may use any address", param_hint="--prefix")

    from contextlib import closing

    from nfweave.models.readers.validation import validate
    from nfweave.models.service.accounts import TenantEntry, TokenEntry
    from nfweave.orchestrator.store.database import Database
    from nfweave.orchestrator.store.granting import grant

    entry = validate(TokenEntry, {"tenant": tenant, "operator": operator, "label": label, "expires": expires})
    holder = None if operator else validate(TenantEntry, {"name": tenant, "prefixes": prefix})
    with closing(Database(db).migrate()) as database:
        print(grant(database, entry, holder))
