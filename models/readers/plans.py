"""Reads a plan.json."""

from pathlib import Path

from nfweave.models.plan import Plan
from nfweave.models.readers.document import read_document
from nfweave.models.readers.validation import validate


def read_plan(path: Path) -> Plan:
    document = read_document(path)
    if not isinstance(document.data, dict) or "status" not in document.data:
        document.fail((), "this is not a plan", "name a plan.json that `nfweave plan --out` wrote")
    return validate(Plan, document.data, document.fault)
