"""What becomes of a chain's record once a placement has been applied, or could not be."""

from dataclasses import replace

from nfweave.models.service.records import ChainRecord, Placement, Reserved, State

LOST = "A failure has left it no route. It returns when there is room."
_EXPOSED = "It runs below its min_availability, until there is room for a backup."
_LATE = "Its functions run slower than planned, and there is no better place for it."


def with_health(record: ChainRecord, error: str | None = None) -> ChainRecord:
    """The state follows from what is running. An `error` stays until the next revision."""
    applied, kept = (
        record.reserved.applied,
        error or (None if record.error in (LOST, _EXPOSED, _LATE) else record.error),
    )
    state: State
    if record.state == "deleting":
        return record
    if not applied:
        state, trouble = "pending" if record.reserved.placed else "failed", None
    elif not applied.entry.routes:
        state, trouble = "failed", LOST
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
        # There is nothing to go back to, so it waits for routes like any other that a failure has cut.
        entry = placement.entry.model_copy(update={"accepted": False, "routes": [], "reason": cause, "degraded": False})
        lost = placement.model_copy(update={"serial": old.serial + 1, "entry": entry, "hosts": {}})
        return replace(
            record, reserved=Reserved(placed=lost, held=(running,), running=running.serial, serial=lost.serial)
        )
    record = replace(record, reserved=Reserved(placed=running, running=old.running, serial=old.serial))
    if running and running.revision == placement.revision:
        return with_health(record)
    still = f" Revision {running.revision} keeps running." if running and running.entry.routes else ""
    return with_health(record, f"Revision {placement.revision} could not be applied: {cause}.{still}")


def deleted(record: ChainRecord) -> ChainRecord:
    return replace(record, state="deleted", reserved=Reserved(serial=record.reserved.serial))
