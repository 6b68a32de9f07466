"""What devices and switches alike must do: fence, show a reboot, admit to silence and report events."""

from collections.abc import Callable, Mapping
from typing import Any

from nfweave.models.drivers import Part, StaleTokenError, UnreachableError
from nfweave.southbound.contract.benches import TOKEN, Bench, expect, raising

Writes = Mapping[str, Callable[[int], object]]
"""Calls by name. Each takes the token, and changes something if it is let through."""


def fences(part: Part, writes: Writes, read: Callable[[], object]) -> None:
    before = read()
    part.heartbeat(TOKEN + 1)
    calls: Writes = {**writes, "heartbeat": part.heartbeat}
    for name, write in calls.items():
        with raising(StaleTokenError, f"{name} with a token below a heartbeat's"):
            write(TOKEN)
        expect(read(), before, f"what it holds after a stale {name}")
    for token, (name, write) in enumerate(writes.items(), TOKEN + 2):
        write(token)
        with raising(StaleTokenError, f"a heartbeat with a token below that of {name}"):
            part.heartbeat(token - 1)


def admits_to_silence(bench: Bench[Part], writes: Writes, read: Callable[[], object]) -> None:
    before, boot = read(), bench.part.heartbeat(TOKEN).boot
    bench.connect(False)
    calls: Writes = {**writes, "heartbeat": bench.part.heartbeat, "get_state": lambda _: read()}
    for name, call in calls.items():
        with raising(UnreachableError, f"{name} while it is cut off"):
            call(TOKEN)
    bench.connect(True)
    expect(bench.part.heartbeat(TOKEN).boot, boot, "the boot id after a return with no reboot")
    expect(read(), before, "what it holds after its return")


def shows_a_reboot(bench: Bench[Part], read: Callable[[], Mapping[str, Any]]) -> None:
    boot = bench.part.heartbeat(TOKEN).boot
    expect(bench.part.heartbeat(TOKEN).boot, boot, "the boot id with no reboot")
    bench.reboot()
    expect(bench.part.heartbeat(TOKEN).boot == boot, False, "the boot id is the same after a reboot")
    expect(dict(read()), {}, "what it reports after a reboot")


def repeats_events_until_acknowledged(bench: Bench[Part]) -> None:
    part = bench.part
    start = part.heartbeat(TOKEN).cursor
    bench.cause_event()
    first = part.heartbeat(TOKEN, start)
    expect(len(first.events), 1, "events after one")
    expect(list(part.heartbeat(TOKEN, start).events), list(first.events), "events when the answer was lost")
    expect(list(part.heartbeat(TOKEN, first.cursor).events), [], "events once acknowledged")
    bench.reboot()
    bench.cause_event()
    expect(len(part.heartbeat(TOKEN, first.cursor).events), 1, "events under a cursor from before a reboot")
