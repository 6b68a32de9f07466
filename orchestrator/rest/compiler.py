"""Compiles uploads off the event loop, so that no tenant's programs hold up the service or each other's."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from nfweave.models.service.records import Caller
from nfweave.orchestrator.rest.limits import MAX_UPLOADS
from nfweave.orchestrator.rest.problems import too_many

T = TypeVar("T")


class Compiler:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "compiler")
        self._waiting: dict[str | None, tuple[asyncio.Lock, int]] = {}
        """By tenant. Each has one upload at a time in the thread's queue, so they take turns."""

    async def __call__(self, caller: Caller, work: Callable[[], T]) -> T:
        turn, count = self._waiting.get(caller.tenant, (asyncio.Lock(), 0))
        if count >= MAX_UPLOADS:
            raise too_many(f"A tenant may have {MAX_UPLOADS} programs waiting to be compiled.", 1)
        self._waiting[caller.tenant] = turn, count + 1
        try:
            async with turn:
                return await asyncio.wrap_future(self._thread.submit(work))
        finally:
            if left := self._waiting.pop(caller.tenant)[1] - 1:
                self._waiting[caller.tenant] = turn, left

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
