"""Turns what the mediator noticed into events. Operators hear all of it, and tenants what names no device."""

from collections.abc import Sequence

from nfweave.models.deployment import Notice
from nfweave.orchestrator.service import protecting
from nfweave.orchestrator.service.keeper import Session


def tell(session: Session, notices: Sequence[Notice]) -> None:
    protecting.record_failovers(session, notices)
    for kind, source, chain, detail in notices:
        if kind != "failed_over":
            session.tell_operators(f"notice.{kind}", chain, target=source, about=dict(detail))
        if not (record := session.books.records.get(chain or "")):
            continue
        public = {key: each for key, each in detail.items() if key not in ("from", "to", "instance")}
        if kind == "alert":
            session.tell(record, "chain.alert", about=public)
        elif kind in ("migrated", "failed_over"):
            session.tell(record, f"chain.{kind}", **public)
