"""`nfweave devices`, `links` and `faults`."""

from typing import Annotated, Any, Literal

import typer

from nfweave.cli.client.calling import PATIENCE, Timeout, Wait, command, group
from nfweave.cli.client.display import Columns, fields, figure, shown, table
from nfweave.cli.client.inputs import OptionalFile, Settings, body, read_body
from nfweave.cli.client.service import Service, path
from nfweave.cli.client.waiting import operate

commands = typer.Typer()

_Name = Annotated[str, typer.Argument(metavar="NAME")]
_Part = Annotated[str, typer.Argument(metavar="KIND:NAME", help="A device, link or site.")]


def _state(part: Any) -> str:
    return ", ".join([part["use"], *["down"] * part["down"], *[f"fault {part['fault']}"] * bool(part["fault"])])


def _used(device: Any) -> str:
    return shown([f"{device['used'][name]:g}/{amount:g} {name}" for name, amount in device["capacity"].items()])


def _commands_for(kind: str, columns: Columns, details: Columns) -> None:
    """Devices and links are steered alike."""
    many = f"{kind}s"
    parent = group(commands, many, f"List, add, drain and remove a running service's {many}.")

    @command(parent, "list")
    def list_(service: Service) -> None:
        """List them, with what is reserved on each."""
        service.show({"items": service.items(many)}, table(columns))

    @command(parent, "show")
    def show(service: Service, name: _Name) -> None:
        """Show one."""
        service.show(service.get(path(many, name)), fields({**columns, **details}))

    @command(parent, "add")
    def add(service: Service, file: OptionalFile = None, settings: Settings = None) -> None:
        """Add an entry, written as in a scenario."""
        service.show(service.call("POST", many, read_body(file, settings)), fields({"added": "names"}))

    @command(parent, "drain")
    def drain(service: Service, name: _Name, wait: Wait = True, timeout: Timeout = PATIENCE) -> None:
        """Move everything off one, and put nothing new there."""
        operate(service, lambda: service.call("POST", path(many, name, "drain")), timeout, wait=wait)

    @command(parent, "resume")
    def resume(service: Service, name: _Name) -> None:
        """Let chains use one again."""
        service.do("POST", path(many, name, "resume"), f"Resumed {name}")

    @command(parent, "remove")
    def remove(service: Service, name: _Name) -> None:
        """Remove one that no chain uses."""
        service.do("DELETE", path(many, name), f"Removed {name}")


_commands_for(
    "device",
    {"name": "name", "kind": "kind", "site": "site", "state": _state, "chains": "chains", "used": _used},
    {"reserved": figure("reserved_bps", "bps"), "instances": lambda device: ", ".join(device["instances"]) or "-"},
)
_commands_for(
    "link",
    {
        "name": "name",
        "between": "between",
        "state": _state,
        "capacity": figure("capacity_bps", "bps"),
        "reserved": lambda link: shown(link["reserved_bps"][0], "bps"),
        "back": lambda link: shown(link["reserved_bps"][1], "bps"),
    },
    {"latency": figure("latency_us", "us")},
)

_faults = group(commands, "faults", "Break and mend a running service's simulated devices, or slow a lab's servers.")


@command(_faults, "inject")
def inject(
    service: Service,
    part: _Part,
    fault: Annotated[Literal["down", "slow", "refuse", "reboot"], typer.Argument()] = "down",
) -> None:
    """Give a part a fault, until it is cleared."""
    service.do("PUT", path("faults", part), f"Injected '{fault}' into {part}", body(fault=fault))


@command(_faults, "clear")
def clear(service: Service, part: _Part) -> None:
    """Take a part's fault away."""
    service.do("DELETE", path("faults", part), f"Cleared {part}")
