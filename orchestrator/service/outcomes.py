"""What becomes of a chain's record once a placement has been applied, or could not be."""

from dataclasses import replace

from nfweave.models.service.records import ChainRecord, Placement, Reserved, State
from nfweave.solvers.refusals import plain_refusal

_LOST = "A failure has left it no route. It returns when there is room."
_EXPOSED = "It runs below its min_availability, until there is room for a backup."
_LATE = "Its functions run slower than planned, and there is no better place for it."


def with_health(record: ChainRecord, error: str | None = None) -> ChainRecord:
    """The state follows from what is running. An `error` stays until the next revision."""
    applied, kept = (
        record.reserved.applied,
        error or (None if record.error in (_LOST, _EXPOSED, _LATE) else record.error),
    )
    state: State
    if record.state == "deleting":
        return record
    if not applied:
        state, trouble = "pending" if record.reserved.placed else "failed", None
    elif not applied.entry.routes:
        state, trouble = "failed", _LOST
    else:
        trouble = _EXPOSED if applied.entry.degraded else _LATE if record.reserved.late else None
        state = "degraded" if trouble else "active"
    return replace(record, state=state, error=kept or trouble)


def applied(record: ChainRecord, placement: Placement) -> ChainRecord:
    """The record may have moved on since."""
    held = tuple(each for each in record.reserved.held if each.serial >= placement.serial)
    reserved = record.reserved.model_copy(update={"held": held, "running": placement.serial})
    revision = placement.revision if placement.entry.routes else record.applied_revision
    return with_health(replace(record, reserved=reserved, applied_revision=revision))


def rolled_back(record: ChainRecord, placement: Placement, cause: str) -> ChainRecord:
    old, running = record.reserved, record.reserved.applied
    if old.placed and old.placed.serial != placement.serial:
        return record
    if running and running.abandoned:
        less = _lessened(placement, old.serial + 1)
        return replace(record, reserved=Reserved(placed=less, held=(running,), running=old.running, serial=less.serial))
    reserved = Reserved(placed=running, running=old.running, serial=old.serial)
    return not_applied(replace(record, reserved=reserved), placement, cause)


def not_applied(record: ChainRecord, placement: Placement, cause: str) -> ChainRecord:
    running = record.reserved.applied
    if running and running.revision == placement.revision:
        return with_health(record)
    still = f" Revision {running.revision} keeps running." if running and running.entry.routes else ""
    return with_health(record, f"Revision {placement.revision} could not be applied: {cause}.{still}")


def _lessened(placement: Placement, serial: int) -> Placement:
    """With nothing to go back to, it does without its backups; or else waits for routes, like any that is cut."""
    entry = placement.entry
    if any(route.backup for route in entry.routes):
        routes = [route.model_copy(update={"backup": None}) for route in entry.routes]
        entry = entry.model_copy(update={"routes": routes, "degraded": True, "availability": None})
    else:
        entry = plain_refusal(entry.name, "the devices did not take its new routes")
    hosts = {name: placement.hosts[name] for route in entry.routes for name in route.instances}
    return placement.model_copy(update={"serial": serial, "entry": entry, "hosts": hosts})


def deleted(record: ChainRecord) -> ChainRecord:
    return replace(record, state="deleted", reserved=Reserved(serial=record.reserved.serial))
