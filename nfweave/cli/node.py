"""Commands about the DPDK node."""

import json
import sys
from typing import Annotated

import typer

from nfweave.cli.agent import KeysOption, NameOption, read_address
from nfweave.cli.options import JsonFlag

commands = typer.Typer(name="node", help="Build the DPDK node, and look into a running one.", no_args_is_help=True)


@commands.command()
def build(
    afresh: Annotated[bool, typer.Option("--afresh", help="From nothing, as after an upgrade of DPDK.")] = False,
) -> None:
    """Compile the node for this machine, if need be, and print where it is."""
    from nfweave.nodes.server import build as building

    print(building.build(say=lambda text: print(text, file=sys.stderr), afresh=afresh))


@commands.command()
def include() -> None:
    """Print the folder of the C headers that a plug-in is built with."""
    from nfweave.nodes.server.build import INCLUDE

    print(INCLUDE)


@commands.command()
def stats(
    address: Annotated[str, typer.Argument(metavar="ADDRESS", help="Its agent's: HOST:PORT, or unix:PATH.")],
    keys: KeysOption = None,
    name: NameOption = None,
    chain: Annotated[list[str] | None, typer.Option(metavar="ID", help="Only this chain. May be repeated.")] = None,
    reports: Annotated[bool, typer.Option("--reports", help="Add what functions report, like the top URLs.")] = False,
    p4: Annotated[bool, typer.Option("--p4", help="It is a P4 switch, which speaks P4Runtime.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what each block has counted, and why packets were dropped."""
    from nfweave.cli.node_stats import print_stats
    from nfweave.models.drivers import DriverError
    from nfweave.models.errors import Fault, InputError
    from nfweave.models.tls import Tls
    from nfweave.southbound.agent import AgentDevice
    from nfweave.southbound.p4runtime import P4Device

    endpoint = read_address(address, keys, name, "ADDRESS")
    try:
        with (P4Device if p4 else AgentDevice)(name or "", endpoint, Tls.in_folder(keys) if keys else None) as device:
            found = device.inspect(chain, reports=reports)
    except DriverError as error:
        raise InputError(Fault(str(error))) from None
    if absent := [each for each in chain or () if each not in found["chains"]]:
        raise InputError(Fault(f"the device serves no chain {absent[0]!r}", "leave out --chain to see them all"))
    if as_json:
        print(json.dumps(found, indent=2, ensure_ascii=False))
    else:
        print_stats(found)
