"""Refuses a plane that is malformed, that would take another's packets, or that the switch has no room for."""

from collections import Counter
from collections.abc import Collection

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir
from nfweave.models.p4.allocation.planes import Plane
from nfweave.models.p4.compiler import CAPACITY, needs
from nfweave.models.p4.compiler.sequencing import MEMBERS
from nfweave.models.p4.pipeline import sizes


def check_contents(program: ir.Program, contents: ir.Contents) -> None:
    """Raises BadValueError for what `entries.resolve` allows and the switch does not."""
    members = [len(ports) for ports in contents.groups.values()]
    if max(members, default=0) > sizes.PORTS or sum(members) > MEMBERS:
        cause = f"a multicast group has at most {sizes.PORTS} ports, and all of a program's have at most {MEMBERS}"
        raise BadValueError(cause, None, "groups")
    for name, table in program.tables.items():
        if len(contents.tables[name].entries) > max(table.size, len(table.entries)):
            raise BadValueError(f"table {name} holds at most {table.size:,} entries", None, "tables", name)


def check(plane: Plane, others: Collection[Plane], trunks: Collection[int]) -> None:
    _check_form(plane)
    if shared := set(plane.visits).intersection(at for other in others for at in other.visits):
        raise BadValueError("path {} at position {} belongs to another virtual data plane".format(*min(shared)))
    if taken := set(plane.ports.values()) & {*trunks, *(port for other in others for port in other.ports.values())}:
        raise BadValueError(f"port {min(taken)} of the switch is in use")
    used: Counter[str] = Counter()
    for each in (plane, *others):
        for guest in each.guests.values():
            used.update(needs(guest.compiled))
    for resource, most in CAPACITY.items():
        if used[resource] > most:
            what = resource.removeprefix("p4_")
            raise BadValueError(f"the switch would need {used[resource]:,} {what}, and has {most:,}")
    if len(others) >= 2 * sizes.PROGRAMS:
        raise BadValueError(f"the switch holds at most {2 * sizes.PROGRAMS:,} virtual data planes")


def _check_form(plane: Plane) -> None:
    if plane.visits and plane.ports:
        raise BadValueError("a virtual data plane has visits or ports, not both")
    limits: dict[str, tuple[Collection[object], int]] = {
        "programs": (plane.guests, sizes.CHAINED_PROGRAMS),
        "visits": (plane.visits, sizes.VISITS),
        "ports": (plane.ports, sizes.PORTS),
    }
    for what, (held, most) in limits.items():
        if len(held) > most:
            raise BadValueError(f"a virtual data plane has at most {most} {what}")
    for (path, position), (guests, port) in plane.visits.items():
        if not (0 <= path < 1 << 24 and 0 <= position < 255 and port in (1, 2)):
            raise BadValueError(f"there can be no visit by path {path} at position {position} and port {port}")
        if len(plane.guests.keys() & guests) < len(guests):
            raise BadValueError(f"path {path} must meet only the plane's own programs, each at most once")
    real = set(plane.ports.values())
    if len(real) < len(plane.ports) or not all(0 <= port < ir.HOST_PORT for port in (*plane.ports, *real)):
        raise BadValueError(f"a virtual data plane's ports must differ, and be below {ir.HOST_PORT}")
    for number, (name, guest) in enumerate(plane.guests.items(), 1):
        check_contents(guest.compiled.program, guest.contents)
        if plane.ports and number < len(plane.guests) and any(guest.contents.groups.values()):
            raise BadValueError(f"{name} has multicast groups, so it must be the last program")
