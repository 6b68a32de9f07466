"""What a server's SYN-flood detectors have counted."""

from collections.abc import Iterator

from nfweave.models.bookkeeping import DeviceBooks
from nfweave.models.defence import FLOOD_DETECTOR
from nfweave.nodes.server.installed import Installed
from nfweave.nodes.server.processes import Processes
from nfweave.state.floods import Reading


def flood_readings(processes: Processes, installed: Installed, books: DeviceBooks) -> Iterator[Reading]:
    for name, hosted in installed.instances.items():
        blocks = hosted.behaviour.blocks or ()
        if any(each.type == FLOOD_DETECTOR for each in blocks) and processes.up(hosted.link):
            for chain in books.instances[name].chains:
                shards = processes.call(hosted.link, "report", instance=name, chain=chain)["reports"][FLOOD_DETECTOR]
                totals = (sum(each[total] for each in shards) for total in ("syns", "completed"))
                role = books.chains[chain].roles[name]
                yield Reading(chain, name, role._replace(settings=hosted.takes(role.settings)), blocks, *totals)
