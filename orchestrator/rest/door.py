"""Who a token belongs to, and whether it may call now."""

import asyncio
import time

from fastapi import HTTPException

from nfweave.models.buckets import Buckets
from nfweave.models.service.records import Caller
from nfweave.orchestrator.rest.limits import BURST_SECONDS, FAILED_LOGIN_BURST, FAILED_LOGINS_PER_SECOND
from nfweave.orchestrator.rest.problems import too_many
from nfweave.orchestrator.rest.reader import Reader
from nfweave.orchestrator.store import tokens

TRUST_SECONDS = 0.9
"""For how long a look-up is believed, and so how late another replica's revocation can be seen."""


class Door:
    def __init__(self, read: Reader, rate_limit: float) -> None:
        self._read = read
        self._rate_limit = rate_limit
        self._requests = Buckets(rate_limit, rate_limit * BURST_SECONDS) if rate_limit else None
        self._failures = Buckets(FAILED_LOGINS_PER_SECOND, FAILED_LOGIN_BURST)
        self._known: dict[str, tuple[float, asyncio.Future[tokens.Grant | None]]] = {}
        """By digest: until when a look-up is believed. Requests that come together share it."""
        self._valid: set[str] = set()

    async def identify(self, digest: str | None, address: str) -> Caller:
        if not digest:
            raise HTTPException(401, "Send a token: Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        # A token that has worked here is let in, so that a neighbour's guesses cannot lock it out.
        if digest not in self._valid and (seconds := self._failures.wait(address)):
            raise too_many("Too many wrong tokens have come from this address.", seconds)
        if not (caller := await self.holder(digest)):
            self._failures.take(address)
            challenge = {"WWW-Authenticate": 'Bearer error="invalid_token"'}
            raise HTTPException(401, "The token is unknown, expired or revoked.", challenge)
        return caller

    def count(self, caller: Caller) -> None:
        if self._requests:
            if seconds := self._requests.wait(caller.actor):
                raise too_many(f"A token may make {self._rate_limit:g} requests a second.", seconds)
            self._requests.take(caller.actor)

    async def holder(self, digest: str) -> Caller | None:
        now, known = time.monotonic(), self._known.get(digest)
        if not known or known[0] < now:
            known = self._known[digest] = now + TRUST_SECONDS, self._read(lambda each: tokens.find(each, digest))
        try:
            grant = known[1].result() if known[1].done() else await asyncio.shield(known[1])
        except Exception:
            self._known.pop(digest, None)
            raise
        if grant and (grant.expires is None or time.time() < grant.expires):
            self._valid.add(digest)
            return grant.caller
        self._known.pop(digest, None)
        self._valid.discard(digest)
        return None

    def forget(self) -> None:
        """After a revocation, every token is looked up again."""
        self._known.clear()
