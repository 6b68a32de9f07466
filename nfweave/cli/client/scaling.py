"""`nfweave scaling`."""

from typing import Annotated, Any, Literal

import typer

from nfweave.cli.client.calling import command, group
from nfweave.cli.client.display import Columns, figure, pairs, print_table
from nfweave.cli.client.inputs import OptionalFile, Settings, body, read_body
from nfweave.cli.client.service import Service

commands = typer.Typer()
_scaling = group(commands, "scaling", "See and steer how a running service relieves overloaded instances.")

_Only = Annotated[Literal["scaling", "rebalancing"] | None, typer.Option(help="Default: both.")]
_MEMBERS: Columns = {
    **{key: key for key in ("instance", "kind", "chains")},
    "reserved": figure("reserved_bps", "bps"),
    "why": "why",
}


def _print_policies(policies: Any) -> None:
    for name, settings in policies.items():
        print(f"{name}: {pairs(settings)}")


def _print_view(view: Any) -> None:
    _print_policies(view["policies"])
    rows = [each | {"why": f"shares {its['origin']}'s load"} for its in view["families"] for each in its["members"]]
    if rows := rows + [each | {"why": "swapped in"} for each in view["promoted"]]:
        print()
        print_table(rows, _MEMBERS)
    if view["swaps"]:
        print()
        print_table(view["swaps"], {"overloaded": "instance", "takes": "device", "step": "step"})


@command(_scaling, "show")
def show(service: Service) -> None:
    """Show the policies, the instances that they have added, and the swaps that are under way."""
    service.show(service.get("scaling"), _print_view)


@command(_scaling, "set")
def set_(service: Service, file: OptionalFile = None, settings: Settings = None) -> None:
    """Change the policies, as in --set scaling.in_after=1min."""
    service.show(service.call("PATCH", "scaling/policies", read_body(file, settings)), _print_policies)


def _turn(service: Service, only: str | None, *, on: bool) -> None:
    patch = body(**dict.fromkeys([only] if only else ["scaling", "rebalancing"], on))
    service.show(service.call("PATCH", "scaling/policies", patch), _print_policies)


@command(_scaling, "off")
def off(service: Service, only: _Only = None) -> None:
    """Start no more changes. What is scaled out stays, and a swap that has begun is finished."""
    _turn(service, only, on=False)


@command(_scaling, "on")
def on(service: Service, only: _Only = None) -> None:
    """Let the service scale instances and swap functions again."""
    _turn(service, only, on=True)
