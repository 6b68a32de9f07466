"""The pipeline's dimensions, and how stages, pages and tallies are numbered."""

SLOTS = 8
SLOT_TABLES = 4
"""One that matches, and then those that only act."""
TABLES = SLOTS * SLOT_TABLES
WINDOW_BYTES = 128
"""What a table can match where it lies. Fields further in are first copied to a key word."""
KEY_WORDS = 8
DIGEST_WORDS = 8
VARIABLES = 4096
SHORTEST_FRAME = 14
CHAINED_PROGRAMS = 64
"""In one virtual data plane."""
VISITS = 64
"""Of one virtual data plane."""
PORTS = 64
"""Of one virtual data plane, and of one multicast group."""
PROGRAM_PASSES = 256
PASSES = PROGRAM_PASSES * (CHAINED_PROGRAMS + PORTS)
"""No program that compiles can reach it."""

# What tenants may have. The pipeline has twice as much, so that any of it can be changed beside its old version.
PROGRAMS = 1024
ENTRIES = 1 << 20
CELLS = 1 << 22
METERS = 1 << 17

PAGE_BITS = 8
PAGE = 1 << PAGE_BITS
"""Registers, counters and meters are dealt out in pages of this many cells, so that any free page will do."""
DIRECTORY_ROOM = 4 * CELLS // PAGE
"""In the register `pages`, for the directories of each size: a power of two."""
DIRECTORY_SIZES = (CELLS // PAGE).bit_length()
ZERO, SINK = 0, 1
"""The cells that an index out of range reads and writes. ZERO is also a meter with no rates."""

# A stage's number, from its low end: its own part, its plane's version, its plane, its table, and whether it waits
# for the next pass. No plane has the number 0.
VERSION_SHIFT, PLANE_SHIFT, TABLE_SHIFT = 32, 40, 52
NEXT_PASS = TABLES << TABLE_SHIFT
PLANES = 4096

SWITCH_DROPS = ("runt", "unclaimed", "lost")
"""The first tallies. The last counts packets that found no entry for their stage."""
PROGRAM_TALLIES = ("packets", "bytes", "drops")

# The columns of a match table, from the low end of one long key.
COLUMNS = {
    "window": 8 * WINDOW_BYTES,
    "length": 64,
    "port": 64,
    "inlet": 64,
    **{f"key{number}": 64 for number in range(KEY_WORDS)},
}


def table_name(position: int) -> str:
    slot, table = divmod(position % TABLES, SLOT_TABLES)
    return f"slot{slot}_act{table}" if table else f"slot{slot}_match"


def column(name: str) -> int:
    """Its lowest bit in the long key."""
    return sum(list(COLUMNS.values())[: list(COLUMNS).index(name)])
