"""Drives the kernel: feeds it packets, sizes its tables, and hands back each packet's fate."""

import math

import numpy as np

from nfweave.models.compiled import Records, grown
from nfweave.simulator import events, kernel
from nfweave.simulator.fabric import END, Fabric
from nfweave.simulator.machine import (
    CHUNK,
    DONE,
    EPOCH_BITS,
    FATE,
    NEEDS_CHUNKS,
    NEEDS_FATES,
    NEEDS_PACKETS,
    NEVER,
    PACKET,
    SHELF,
    STATE,
    Machine,
)


class Engine:
    def __init__(self, fabric: Fabric, counted: tuple[int, int] = (0, NEVER)) -> None:
        state = np.zeros(1, STATE)
        state["epoch"], state["most_copies"], state["next_change"] = END, fabric.most_copies, NEVER
        state["count_from"], state["count_until"] = counted
        self._state, self._crews = state[0], fabric.crews
        self._machine = Machine(
            state=state,
            queues=fabric.queues,
            steps=fabric.steps,
            entries=fabric.entries,
            packets=np.zeros(0, PACKET),
            wheel=np.full(1 << EPOCH_BITS, END, np.int32),
            heap=np.zeros(0, np.int32),
            shelves=np.zeros(1, SHELF),
            chunks=np.zeros((0, CHUNK), PACKET),
            next_chunk=np.zeros(0, np.int64),
            rings=np.zeros(1024, np.int64),
            fates=np.zeros(16, FATE),
        )
        merging = np.append(fabric.queues["merges"], [True] * 4)[fabric.steps["queue"]]
        self._events_per_packet = np.bincount(fabric.steps["route"], merging, len(fabric.entries)).astype(float)

    @property
    def now(self) -> int:
        return int(self._state["now"])

    @property
    def in_flight(self) -> int:
        return len(self._machine.packets) + int(self._state["shelved"] - self._state["spare"])

    def expect_change(self, time: int) -> None:
        """Promise that no queue goes down or up before `time`. The kernel may run ahead that far."""
        self._state["next_change"] = time

    def advance(self, until: int, sent: Records) -> Records:
        """Send packets, none of them before `now`, and run to `until`.

        Returns the fates that were settled, in a buffer that the next call reuses.
        """
        self._state["fates"] = 0
        self._reserve_packets(len(sent) + 1)
        self._grow("fates", len(sent))
        self._fit_calendar(until - self.now, sent)
        self._reserve_chunks(len(sent))
        kernel.inject(self._machine, sent)
        while (lack := kernel.advance(self._machine, self._crews, until)) != DONE:
            if lack == NEEDS_PACKETS:
                self._reserve_packets(int(self._state["spare"]) + 1)
            elif lack == NEEDS_CHUNKS:
                self._reserve_chunks(int(self._state["most_copies"]))
            else:
                table = "fates" if lack == NEEDS_FATES else "rings"
                self._grow(table, len(getattr(self._machine, table)) + 1)
        return self._machine.fates[: self._state["fates"]]

    def _grow(self, table: str, rows: int) -> None:
        if rows > len(getattr(self._machine, table)):
            self._machine = self._machine._replace(**{table: grown(getattr(self._machine, table), rows)})

    def _reserve_packets(self, count: int) -> None:
        if (short := count - self._state["spare"]) > 0:
            old = len(self._machine.packets)
            for table in ("packets", "heap"):
                self._grow(table, old + short)
            self._free(self._machine.packets["next"], old, "free", "spare")

    def _reserve_chunks(self, events: int) -> None:
        """Enough for so many events, wherever they are shelved."""
        needed = max(events // CHUNK + min(events, len(self._machine.shelves)), int(self._state["most_copies"])) + 2
        if (short := needed - self._state["spare_chunks"]) > 0:
            old = len(self._machine.chunks)
            for table in ("chunks", "next_chunk"):
                self._grow(table, old + short)
            self._free(self._machine.next_chunk, old, "free_chunk", "spare_chunks")

    def _free(self, links: Records, first: int, head: str, count: str) -> None:
        """Put a table's rows from `first` on its free list."""
        links[first:] = np.arange(first + 1, len(links) + 1)
        links[-1], self._state[head] = self._state[head], first
        self._state[count] += len(links) - first

    def _fit_calendar(self, span: int, sent: Records) -> None:
        """Keep to about one event a bucket, with shelves enough for the packets in flight."""
        sample = sent["route"][:: len(sent) // 512 + 1]
        expected = len(sent) * self._events_per_packet[sample].mean() if len(sent) else self.in_flight
        shift = min(round(math.log2(max(span / max(expected, 1), 1))), 50)
        shelves = 1 << (max(span >> shift, 8 * self.in_flight) >> EPOCH_BITS | 8).bit_length()
        old = self._machine.shelves
        if abs(shift - self._state["shift"]) > 1 or shelves > 2 * len(old):
            self._state["shift"] = shift
            self._machine = self._machine._replace(shelves=np.zeros(shelves, SHELF))
            # Chunks come free as the old shelves are read.
            self._reserve_chunks(int(self._state["pending"]) + shelves)
            events.reshelve(self._machine, old)
