"""Work that goes on after its request has been answered."""

import time
from collections.abc import Callable
from typing import Any

import typer

from nfweave.cli.client.display import Columns, figure, moment, pairs, print_fields, print_table, printable, shown
from nfweave.cli.client.inputs import seconds
from nfweave.cli.client.service import NO_ANSWER, Service, path, say, stop
from nfweave.cli.options import INCOMPLETE

OPERATION: Columns = {"id": "id", "kind": "kind", "state": "state", "target": "target", "created": moment("created")}
_MOVED: Columns = {
    "chain": "name",
    "outcome": "outcome",
    "degraded": "degraded",
    "was on": "devices_before",
    "would be on": "devices_after",
    "p99": figure("latency_after_us", "us"),
    "reason": "reason",
}


def settled(service: Service, kind: str, start: Callable[[], Any], timeout: str, *, wait: bool) -> Any:
    """A chain or an operation, once it is no longer pending."""
    # A mistake in the timeout must be found before anything is changed.
    deadline, pause = time.monotonic() + seconds(timeout, "--timeout"), 0.05
    item = start()
    if wait and item["state"] == "pending":
        say(f"Waiting for {kind} {item['id']}")
    while wait and item["state"] == "pending":
        if time.monotonic() >= deadline:
            service.show(item, lambda _: None)
            stop(NO_ANSWER, f"It is still pending after {timeout}, and goes on: nfweave {kind}s show {item['id']}")
        time.sleep(pause)
        item, pause = service.get(path(f"{kind}s", item["id"])), min(pause * 1.1, 1)
    return item


def operate(service: Service, start: Callable[[], Any], timeout: str, *, wait: bool) -> None:
    operation = settled(service, "operation", start, timeout, wait=wait)
    service.show(operation, _print_operation)
    chains = (operation["result"] or {}).get("chains", ())
    if operation["state"] == "failed" or any(each["outcome"] == "lost" for each in chains):
        raise typer.Exit(INCOMPLETE)


def _print_operation(operation: Any) -> None:
    print_fields(operation, {**OPERATION, "finished": moment("finished"), "error": "error"})
    result = operation["result"] or {}
    if "cost_after" not in result:
        if result:
            print(f"result: {printable(pairs(result))}")
        return
    print(f"cost: {shown(result['cost_before'], 'money')} now, {shown(result['cost_after'], 'money')} after")
    print(f"unaffected chains: {result['unaffected']:,}")
    if result["chains"]:
        print_table(result["chains"], _MOVED)
    if result.get("moves"):
        say(f"Nothing has moved. To make these moves: nfweave live apply {operation['id']}")
