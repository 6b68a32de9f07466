"""What a board's SYN-flood detectors have counted."""

from collections.abc import Iterator

from nfweave.fpga.cores.syn_flood_detector import SynFloodDetector
from nfweave.fpga.host.logic import Logic
from nfweave.models.templates import template
from nfweave.state.floods import Reading


def flood_readings(logic: Logic) -> Iterator[Reading]:
    for each in list(logic.instances.values()):
        if isinstance(core := each.core, SynFloodDetector):
            blocks = template(core.function).blocks or ()
            with each.lock:
                leased = [(chain, slot) for chain, slot in list(each.slots.items()) if slot in core.leases]
                readings = [
                    Reading(chain, each.name, core.leases[slot].role, blocks, *core.handshakes(slot))
                    for chain, slot in leased
                ]
            yield from readings
