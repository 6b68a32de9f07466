"""The commands that run a scenario on this machine, and say what it lacks for that."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nfweave.cli.client.display import print_table, printable
from nfweave.cli.client.service import NO_ANSWER, say, stop
from nfweave.cli.options import INCOMPLETE, JsonFlag, ScenarioArgument

if TYPE_CHECKING:
    from nfweave.lab.session import Lab

commands = typer.Typer()
group = typer.Typer(no_args_is_help=True, epilog="Exit status 1 means that the lab itself failed.")
commands.add_typer(group, name="lab", help="Run a scenario on this machine, with real packets.")

Name = Annotated[str, typer.Option("--lab", metavar="NAME", envvar="NFWEAVE_LAB", help="Which lab, to run several.")]
Site = Annotated[str, typer.Argument(metavar="SITE")]
Link = Annotated[str, typer.Argument(metavar="LINK")]
Part = Annotated[str, typer.Argument(metavar="[PART]", help="service, store or a device.")]
Device = Annotated[str, typer.Argument(metavar="DEVICE")]
_DEFAULT = "default"
_SHOWN_ADDRESSES = 3


@contextmanager
def _reporting() -> Iterator[None]:
    from nfweave.lab.programs import LabError

    if sys.platform != "linux":
        stop(NO_ANSWER, "The lab runs only on Linux.")
    try:
        yield
    except LabError as error:
        stop(NO_ANSWER, str(error))


@contextmanager
def _lab(name: str) -> "Iterator[Lab]":
    from nfweave.lab.session import Lab

    with _reporting():
        yield Lab(name)


@group.command()
def up(
    scenario: ScenarioArgument,
    as_json: JsonFlag = False,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="Of the API. 0 takes any free one.")] = 0,
    simulate: Annotated[bool, typer.Option(help="Simulate chains before applying them, as `serve` does.")] = False,
    name: Name = _DEFAULT,
) -> None:
    """Start a switch and a host at each site, the devices that are needed, and the service."""
    import nfweave
    from nfweave.cli.progress import showing_progress
    from nfweave.lab.session import Lab

    loaded = nfweave.load(scenario)
    with _reporting(), showing_progress() as progress:
        found = Lab.up(loaded, name, port=port, simulate=simulate, detach=True, progress=progress).status()
    _show(found, as_json=as_json)
    if found["left_out"] or any(each["state"] not in ("active", "degraded") for each in found["chains"] or ()):
        stop(INCOMPLETE, "The lab is up, but not every chain runs. `nfweave lab log` may say more.")


@group.command()
def down(name: Name = _DEFAULT) -> None:
    """End the lab and all that runs in it."""
    from nfweave.lab.control import names

    with _lab(name) as lab:
        if lab.down():
            say("The lab is down.")
        elif others := names():
            say(f"No lab called '{name}' is up. Give --lab with one of: {', '.join(others)}")
        else:
            say("No lab is up.")


@group.command("exec", context_settings={"ignore_unknown_options": True})
def run(
    site: Site, command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")], name: Name = _DEFAULT
) -> None:
    """Run a command on a site's host, with your files and terminal. The exit status is the command's."""
    with _reporting():
        from nfweave.lab.entering import enter

        enter(name, site, command)


@group.command()
def status(as_json: JsonFlag = False, name: Name = _DEFAULT) -> None:
    """Show the API and its token, the hosts, the devices, and the addresses that reach each chain."""
    with _lab(name) as lab:
        _show(lab.status(), as_json=as_json)


@group.command()
def token(
    tenant: Annotated[str | None, typer.Option(metavar="NAME", help="For this tenant, created if need be.")] = None,
    prefix: Annotated[
        list[str] | None, typer.Option(metavar="CIDR", help="Grant the tenant these addresses too. May be repeated.")
    ] = None,
    name: Name = _DEFAULT,
) -> None:
    """Print the operator's token, or a new one for a tenant."""
    if prefix and tenant is None:
        raise typer.BadParameter("an operator may use any address", param_hint="--prefix")
    with _lab(name) as lab:
        print(lab.status()["token"] if tenant is None else lab.token(tenant, prefix or ()))


@group.command()
def cut(link: Link, name: Name = _DEFAULT) -> None:
    """Take a link's carrier away."""
    with _lab(name) as lab:
        lab.cut(link)


@group.command()
def mend(link: Link, name: Name = _DEFAULT) -> None:
    """Give it back."""
    with _lab(name) as lab:
        lab.mend(link)


@group.command()
def kill(device: Device, name: Name = _DEFAULT) -> None:
    """End a device's agent and node with SIGKILL. Or the `store`, or the `service`, which starts again by itself."""
    with _lab(name) as lab:
        lab.kill(device)


@group.command()
def revive(device: Device, name: Name = _DEFAULT) -> None:
    """Start a dead device or the store again, empty."""
    with _lab(name) as lab:
        lab.revive(device)


@group.command()
def pause(part: Part = "service", name: Name = _DEFAULT) -> None:
    """Freeze the service, a device or the store. The rest carries on by itself."""
    with _lab(name) as lab:
        lab.pause(part)


@group.command()
def resume(part: Part = "service", name: Name = _DEFAULT) -> None:
    """Let what was paused go on, with all that it held."""
    with _lab(name) as lab:
        lab.resume(part)


@group.command()
def log(
    part: Annotated[
        str, typer.Argument(metavar="[PART]", help="service, switches, store, lab or a device.")
    ] = "service",
    name: Name = _DEFAULT,
) -> None:
    """Print a log."""
    with _lab(name) as lab:
        sys.stdout.write(lab.log(part))


@group.command()
def tables(site: Site, name: Name = _DEFAULT) -> None:
    """Print a switch's rules, groups and meters."""
    with _lab(name) as lab:
        sys.stdout.write(lab.tables(site))


@group.command()
def tour() -> None:
    """Watch a tenant's chain carry real traffic, in a lab of its own that is gone afterwards."""
    import nfweave
    from nfweave.lab.tour import give_tour

    with _reporting():
        give_tour(nfweave.load("example:lab"))


@commands.command()
def doctor(as_json: JsonFlag = False) -> None:
    """Say what this machine lacks for planning, the node, replay, the virtual FPGA and the lab, and how to get it."""
    from nfweave.lab.doctor import examine, install

    found = examine()
    lacks = list(dict.fromkeys(each for part in found.values() for each in part))
    packages = list(dict.fromkeys(each.package for each in lacks if each.package))
    if as_json:
        parts = {name: {"ready": not some, "lacks": [each._asdict() for each in some]} for name, some in found.items()}
        print(json.dumps({"ready": not lacks, "parts": parts, "packages": packages}, indent=1))
    else:
        for name, some in found.items():
            print(f"{name:<10}{'not ready' if some else 'ready'}")
        for each in lacks:
            print(f"\n{each.what}\n  fix: {each.fix}")
        if len(packages) > 1:
            print(f"\nAll the packages, on Debian or Ubuntu:\n  {install(*packages)}")
    raise typer.Exit(INCOMPLETE if lacks else 0)


def _show(found: dict[str, Any], *, as_json: bool) -> None:
    for line in (*found["notes"], *(f"Left out: {each}" for each in found["left_out"])):
        say(printable(line))
    if as_json:
        print(json.dumps(found, indent=1, ensure_ascii=False))
        return
    print(f"\nThe lab '{found['lab']}' runs {printable(found['scenario'])}. Its controller is {found['controller']}.")
    print(f"The web UI is at the API's address:\n  export NFWEAVE_URL={found['api']} NFWEAVE_TOKEN={found['token']}")
    links = {name: state for name, state in found["links"].items() if state != "up"}
    for headings, rows in (
        (("site", "host"), found["hosts"]),
        (("device", "state"), found["devices"] | ({"store": "dead"} if found["store"] == "dead" else {})),
        (("link", "state"), links),
    ):
        if rows:
            print()
            print_table([dict(zip(headings, row, strict=True)) for row in rows.items()], {key: key for key in headings})
    if chains := found["chains"]:
        print()
        columns = {key: key for key in ("tenant", "state", "from", "to")}
        print_table(chains, {"chain": "name", **columns, "addresses": _addresses})
        if example := next((each for each in chains if each["addresses"] and not each["one_way"]), None):
            option = ["--lab", found["lab"]] * (found["lab"] != _DEFAULT)
            words = ["nfweave", "lab", "exec", *option, example["from"], "--", "ping", example["addresses"][0]["dst"]]
            print(f"\nTry: {printable(shlex.join(words))}")


def _addresses(chain: dict[str, Any]) -> str:
    pairs = [f"{each['src']} {'->' if chain['one_way'] else '<->'} {each['dst']}" for each in chain["addresses"]]
    return chain["error"] or ", ".join(pairs[:_SHOWN_ADDRESSES] + ["..."] * (len(pairs) > _SHOWN_ADDRESSES)) or "-"
