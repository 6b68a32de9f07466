"""`nfweave synapses`: choosing bins here, and fetching a chain's histograms from a running service."""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nfweave.cli.client.calling import PATIENCE, OfTenant, Timeout, command, group
from nfweave.cli.client.chains import ChainName, chain_id
from nfweave.cli.client.display import print_table
from nfweave.cli.client.inputs import body
from nfweave.cli.client.service import Service, path, say, stop
from nfweave.cli.client.waiting import settled
from nfweave.cli.options import INCOMPLETE, JsonFlag

if TYPE_CHECKING:
    from nfweave.lab.synapses.run import Choice

commands = typer.Typer()
_synapses = group(commands, "synapses", "Compact histograms of each flow's packet lengths and gaps.")

_KEYS = "src", "dst", "proto", "src_port", "dst_port", "packets"


@_synapses.command()
def choose(
    captures: Annotated[
        list[str], typer.Argument(metavar="CAPTURE...", help="Pcap or pcapng. With no --labels, each is LABEL=FILE.")
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="CSV or xlsx, with a row for each flow or host.")
    ] = None,
    budget: Annotated[
        int, typer.Option(metavar="BYTES", help="For each flow: 2 for its packets, and 2 for each bin.")
    ] = 32,
    label_column: Annotated[str | None, typer.Option(metavar="HEADING", help="Default: label.")] = None,
    otherwise: Annotated[str | None, typer.Option(metavar="LABEL", help="For the flows that no row names.")] = None,
    idle_timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="A longer gap ends a flow. Default: 1min.")
    ] = None,
    min_packets: Annotated[int, typer.Option(metavar="N", min=1, help="Leave out shorter flows.")] = 1,
    seed: Annotated[int, typer.Option(metavar="N")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Choose the bins that tell labelled flows apart, test them, and print the chain's config."""
    import nfweave
    from nfweave.cli.progress import showing_progress

    named: dict[str, list[str]] = {}
    for label, _, file in (each.partition("=") for each in (() if labels else captures)):
        if not (label and file):
            raise typer.BadParameter("give --labels FILE, or write each capture as LABEL=FILE")
        named.setdefault(label, []).append(file)
    with showing_progress() as progress:
        choice = nfweave.choose_bins(
            named or captures,
            labels,
            budget=budget,
            label_column=label_column,
            otherwise=otherwise,
            idle_timeout=idle_timeout,
            min_packets=min_packets,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print(json.dumps(choice.to_dict(), indent=1))
    else:
        _print_choice(choice)
    for note in choice.notes:
        say(note)


def _print_choice(choice: "Choice") -> None:
    scores = {"chosen": choice.chosen, "even": choice.even, "full": choice.full}
    trained, held = sum(choice.training.values()), sum(choice.held_out.values())
    print(f"Chosen on {trained:,} flows and tested on {held:,} others, where guessing gives {choice.guessing:.1%}.\n")
    print_table(
        list(scores.items()),
        {
            "bins": lambda row: row[0],
            "bytes": lambda row: f"{row[1].bytes:,}",
            "accuracy": lambda row: "{:.1%} ({:.1%} to {:.1%})".format(row[1].accuracy, *row[1].interval),
            "balanced": lambda row: f"{row[1].balanced:.1%}",
        },
    )
    print()
    print_table(
        list(choice.held_out),
        {
            "label": str,
            "tested": lambda label: f"{choice.held_out[label]:,}",
            "found, chosen": lambda label: f"{choice.chosen.recall[label]:.1%}",
            "found, full": lambda label: f"{choice.full.recall[label]:.1%}",
        },
    )
    print(f"\n{choice.to_yaml()}", end="")


@command(_synapses, "export")
def export(
    service: Service,
    chain: ChainName,
    min_packets: Annotated[int, typer.Option(metavar="N", min=1, help="Leave out shorter flows.")] = 1,
    function: Annotated[str | None, typer.Option(metavar="NAME", help="If several keep synapses.")] = None,
    tenant: OfTenant = None,
    timeout: Timeout = PATIENCE,
) -> None:
    """Print the histograms of a chain's live flows, as CSV."""
    where = path("chains", chain_id(service, chain, tenant), "synapses")
    asked = body(min_packets=min_packets, function=function)
    operation = settled(service, "operation", lambda: service.call("POST", where, asked), timeout, wait=True)
    if operation["error"]:
        stop(INCOMPLETE, operation["error"])
    summary, flows = operation["result"], _flows(service, where, operation["id"])
    if service.as_json:
        print(json.dumps(summary | {"items": list(flows)}))
    else:
        table = csv.writer(sys.stdout, lineterminator="\n")
        table.writerow([*_KEYS, *(f"{each['histogram']} {each['range']}" for each in summary["bins"])])
        table.writerows([*map(each.get, _KEYS), *each["counts"]] for each in flows)
    if not summary["complete"]:
        stop(INCOMPLETE, f"The chain has more than these {summary['flows']:,} flows. --min-packets leaves some out.")


def _flows(service: Service, where: str, operation: str) -> Iterator[Any]:
    for page in service.pages(where):
        if page["operation"] != operation:
            stop(INCOMPLETE, "Another export of the chain has replaced this one.")
        yield from page["items"]
