"""The commands that make a server, an FPGA or a P4 switch a device."""

import math
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nfweave.cli.boards import DepthOption, RegionsOption, WidthOption, design_of, read_holds, read_offset, read_seconds
from nfweave.cli.client.service import say
from nfweave.cli.stores import StoreCaOption, StoreOption, StorePasswordOption, StoreUserOption, open_store

if TYPE_CHECKING:
    from nfweave.models.drivers import Device
    from nfweave.models.tls import Tls
    from nfweave.models.wiring import Endpoint

commands = typer.Typer(name="agent")

MAX_WORKERS = 64

KeysOption = Annotated[Path | None, typer.Option(metavar="FOLDER", help="From `nfweave keys`. TCP needs it.")]
NameOption = Annotated[str | None, typer.Option(metavar="DEVICE", help="The name that its certificate was made for.")]
HugepagesFlag = Annotated[bool, typer.Option("--hugepages", help="Use them, as most NICs need.")]
MtuOption = Annotated[int, typer.Option(metavar="N", min=576, max=9216, help="Of the port, with NSH.")]
SleepOption = Annotated[
    int, typer.Option(metavar="US", min=0, max=10**6, help="On a port with no interrupts. 0 never sleeps.")
]


@commands.callback(invoke_without_command=True, subcommand_metavar="| fpga [OPTIONS] | p4 [OPTIONS]")
def agent(
    context: typer.Context,
    listen: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Required. HOST:PORT, or unix:PATH.")] = None,
    port: Annotated[
        list[str] | None,
        typer.Option(metavar="DEVARGS", help="Required. A NIC's PCI address, or a DPDK virtual device."),
    ] = None,
    keys: KeysOption = None,
    name: NameOption = None,
    cores: Annotated[str | None, typer.Option(metavar="LIST", help="Pin a worker to each, like 2,4-7.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=MAX_WORKERS, help="Unpinned workers. Default: 1.")
    ] = None,
    memory: Annotated[int, typer.Option(metavar="MB", min=64, help="The most to take, without hugepages.")] = 4096,
    hugepages: HugepagesFlag = False,
    mtu: MtuOption = 1600,
    longest_sleep: SleepOption = 1000,
    capacity: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=N", help="Refuse instances past this. Default: cores=WORKERS. May be repeated."),
    ] = None,
    max_flows: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=1 << 26, help="The most for each instance. Default: its profile's, or 262144."
        ),
    ] = None,
    plugin: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Load these blocks in the node. May be repeated."
        ),
    ] = None,
    isolate: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Load these in a process of their own. May be repeated."
        ),
    ] = None,
    run_to_completion: Annotated[
        bool, typer.Option("--run-to-completion", help="Keep each packet on the worker that received it.")
    ] = False,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="For a lab: leave out the blocks that are not loaded.")
    ] = False,
    store: StoreOption = None,
    store_password_file: StorePasswordOption = None,
    store_user: StoreUserOption = None,
    store_ca: StoreCaOption = None,
) -> None:
    """Run the DPDK node on this server, and take commands from the controller."""
    if context.invoked_subcommand:
        if any(getattr(context.get_parameter_source(each), "name", "") == "COMMANDLINE" for each in context.params):
            raise typer.BadParameter(f"give the options after '{context.invoked_subcommand}'")
        return
    if listen is None or not port:
        context.fail(f"Missing option '{'--listen' if listen is None else '--port'}'.")

    from nfweave.nodes.server.device import ServerDevice
    from nfweave.nodes.server.options import ServerOptions

    if cores and workers:
        raise typer.BadParameter("give either --cores or --workers")
    pinned = _cores(cores) if cores else []
    count = len(pinned) or workers or 1
    options = ServerOptions(
        ports=port,
        workers=count,
        cores=pinned,
        memory_mb=memory,
        hugepages=hugepages,
        mtu=mtu,
        longest_sleep_us=longest_sleep,
        plugins=plugin or (),
        isolated=isolate or (),
        capacity={"cores": count} | dict(map(_amount, capacity or ())),
        max_flows=max_flows,
        run_to_completion=run_to_completion,
        skip_unknown=skip_unknown,
    )

    def device(running: ExitStack) -> "Device":
        state = open_store(running, store, store_password_file, store_user, store_ca)
        return running.enter_context(ServerDevice(options, state=state))

    _serve(listen, keys, name, device)


@commands.command()
def fpga(
    listen: Annotated[str, typer.Option(metavar="ADDRESS", help="HOST:PORT, or unix:PATH.")],
    keys: KeysOption = None,
    name: NameOption = None,
    port: Annotated[
        str | None, typer.Option(metavar="INTERFACE", help="Run the virtual board, on this network interface.")
    ] = None,
    bar: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Drive a real board: its BAR's file in sysfs.")
    ] = None,
    offset: Annotated[str, typer.Option(metavar="BYTES", help="Of the shell's registers in the BAR.")] = "0",
    loader: Annotated[str | None, typer.Option(metavar="COMMAND", help="Loads a real board's bitstreams.")] = None,
    holds: Annotated[
        str, typer.Option(metavar="LIST", help="The regions' functions at the start, like firewall,-,nat.")
    ] = "",
    reconfiguration: Annotated[
        Literal["partial", "full"], typer.Option(help="`full` loads the whole FPGA to change one region.")
    ] = "partial",
    time: Annotated[
        str | None,
        typer.Option("--time", metavar="TIME", help="That the virtual board takes for it. Default: 2.5s, or 12s."),
    ] = None,
    regions: RegionsOption = None,
    width: WidthOption = None,
    depth: DepthOption = None,
    capacity: Annotated[
        list[str] | None, typer.Option(metavar="NAME=N", help="Refuse instances past this. May be repeated.")
    ] = None,
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="For a lab: pass packets through functions that list no blocks.")
    ] = False,
    store: StoreOption = None,
    store_password_file: StorePasswordOption = None,
    store_user: StoreUserOption = None,
    store_ca: StoreCaOption = None,
) -> None:
    """Drive an FPGA board, real or virtual, and take commands from the controller."""
    from nfweave.fpga.board.live import LiveBoard
    from nfweave.fpga.board.port import open_port
    from nfweave.fpga.host.device import FpgaDevice, FpgaOptions
    from nfweave.fpga.host.pcie import PcieCard
    from nfweave.models.drivers import DriverError
    from nfweave.models.errors import Fault, InputError

    if (port is None) == (bar is None):
        raise typer.BadParameter("give either --port, for the virtual board, or --bar, for a real one")
    real = {"--loader": loader, "--offset": offset != "0"}
    virtual = {"--time": time, "--regions": regions, "--width": width, "--depth": depth}
    for option in (option for option, given in (virtual if bar else real).items() if given):
        raise typer.BadParameter(f"it does not go with {'--bar' if bar else '--port'}", param_hint=option)
    options = FpgaOptions(dict(map(_amount, capacity or ())), read_holds(holds), reconfiguration, skip_unknown)
    design, start, seconds = design_of(regions, width, depth), read_offset(offset), read_seconds(reconfiguration, time)

    if port and len(options.holds) > design.regions:
        raise typer.BadParameter(f"the board has {design.regions} regions", param_hint="--holds")

    def device(running: ExitStack) -> "Device":
        state = open_store(running, store, store_password_file, store_user, store_ca)
        if bar:
            card: PcieCard | LiveBoard = PcieCard(bar, start, loader)
        else:
            interface = running.enter_context(open_port(port or ""))
            design.compile(say)
            card = LiveBoard(interface, design, options.holds, partial=seconds, full=seconds)
        running.callback(card.close)
        try:
            return running.enter_context(FpgaDevice(card, options, state=state))
        except DriverError as error:
            raise InputError(Fault(f"the board cannot be used: {error}")) from None

    _serve(listen, keys, name, device)


@commands.command()
def p4(
    listen: Annotated[str, typer.Option(metavar="ADDRESS", help="HOST:PORT, or unix:PATH.")],
    port: Annotated[str, typer.Option(metavar="DEVARGS", help="A NIC's PCI address, or a DPDK virtual device.")],
    keys: KeysOption = None,
    name: NameOption = None,
    core: Annotated[str | None, typer.Option(metavar="N", help="Pin its one worker there.")] = None,
    hugepages: HugepagesFlag = False,
    mtu: MtuOption = 1600,
    longest_sleep: SleepOption = 1000,
) -> None:
    """Run the P4 hypervisor on DPDK's SWX pipeline, and serve P4Runtime."""
    from nfweave.models.errors import Fault, InputError
    from nfweave.nodes.p4.runtime.server import Server
    from nfweave.nodes.p4.runtime.service import hypervisor
    from nfweave.nodes.server.process import NodeGoneError, NodeRefusedError

    if core is not None and not core.isdecimal():
        raise typer.BadParameter("give one core's number", param_hint="--core")
    pinned = _cores(core, "--core")[0] if core else None

    def start(running: ExitStack, endpoint: "Endpoint", tls: "Tls | None") -> str:
        try:
            service = hypervisor([port], core=pinned, hugepages=hugepages, mtu=mtu, longest_sleep_us=longest_sleep)
        except (NodeGoneError, NodeRefusedError) as error:
            raise InputError(Fault(f"the switch cannot start: {error}")) from None
        return running.enter_context(Server(running.enter_context(service), endpoint, tls)).endpoint.address

    _run(listen, keys, name, start)


def _serve(listen: str, keys: Path | None, name: str | None, device: Callable[[ExitStack], "Device"]) -> None:
    from nfweave.nodes.agent.listening import Listener
    from nfweave.nodes.agent.server import Agent

    def start(running: ExitStack, endpoint: "Endpoint", tls: "Tls | None") -> str:
        listener = running.enter_context(closing(Listener(endpoint, tls)))
        return running.enter_context(Agent(device(running), listener)).address

    _run(listen, keys, name, start)


def _run(
    listen: str, keys: Path | None, name: str | None, start: Callable[[ExitStack, "Endpoint", "Tls | None"], str]
) -> None:
    """`start` gives the address that it listens on."""
    import logging
    import signal
    import time

    from nfweave.models.memory import collect_steadily
    from nfweave.models.tls import Tls

    endpoint = read_address(listen, keys, name, "--listen", any_port=True)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    tls = Tls.in_folder(keys, "agent", name) if keys and name else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        print(f"listening on {start(running, endpoint, tls)}", flush=True)
        collect_steadily()
        while True:
            time.sleep(1)


def read_address(text: str, keys: Path | None, name: str | None, hint: str, *, any_port: bool = False) -> "Endpoint":
    from nfweave.models.agents.channel import endpoint
    from nfweave.models.errors import BadValueError

    try:
        found = endpoint(text, any_port=any_port)
    except BadValueError as error:
        raise typer.BadParameter(str(error), param_hint=hint) from None
    if found.scheme != "unix" and not (keys and name):
        raise typer.BadParameter("TCP needs --keys and --name, and unix:PATH does not", param_hint=hint)
    return found


def _cores(text: str, hint: str = "--cores") -> list[int]:
    import os

    cores: list[int] = []
    for part in text.split(","):
        ends = [end.strip() for end in part.split("-")]
        if len(ends) > 2 or not all(end.isdecimal() and len(end) < 5 for end in ends) or int(ends[0]) > int(ends[-1]):
            raise typer.BadParameter("write it like 2,4-7", param_hint=hint)
        cores += range(int(ends[0]), int(ends[-1]) + 1)
    if absent := [core for core in cores if core >= (os.cpu_count() or 1)]:
        raise typer.BadParameter(f"this machine has no core {absent[0]}", param_hint=hint)
    if len(set(cores)) < len(cores) or len(cores) > MAX_WORKERS:
        raise typer.BadParameter(f"name up to {MAX_WORKERS} cores, each once", param_hint=hint)
    return cores


def _amount(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name.strip() and 0 <= float(number) < math.inf:
            return name.strip(), float(number)
    except ValueError:
        pass
    raise typer.BadParameter(f"write it like cores=8, not {text!r}", param_hint="--capacity")
