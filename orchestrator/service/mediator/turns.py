"""How the mediator's threads take turns.

Its code runs under one baton, which is let go only to wait, as for a part's answer. So between two calls to parts it
reads as if there were one thread. Work that must not be interleaved across calls, such as one chain's change, claims a
key besides.
"""

import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from threading import Condition, Lock, get_ident


class Turns:
    def __init__(self) -> None:
        self._baton = Lock()
        self._unclaimed = Condition(self._baton)
        self._holder: int | None = None
        self._claims: dict[Hashable, int] = {}
        self._kept: dict[int, set[Hashable]] = {}
        self._noted: dict[int, set[Hashable]] = {}

    @contextmanager
    def taken(self) -> Iterator[None]:
        """It may be nested."""
        if self._holder == (me := get_ident()):
            yield
            return
        with self._baton:
            self._holder = me
            try:
                yield
            finally:
                self._holder = None
                self._kept.pop(me, None)

    @contextmanager
    def released(self) -> Iterator[None]:
        """Other threads run meanwhile."""
        if self._holder != (me := get_ident()):
            yield
            return
        self._holder = None
        self._baton.release()
        try:
            yield
        finally:
            self._baton.acquire()
            self._holder = me

    def pause(self, seconds: float) -> None:
        with self.released():
            time.sleep(max(seconds, 0))

    @contextmanager
    def claim(self, key: Hashable) -> Iterator[None]:
        """Waits until no other thread has the key."""
        me = get_ident()
        with self.taken():
            while self._claims.get(key, me) != me:
                self._holder = None
                self._unclaimed.wait()
                self._holder = me
            if key in self._claims:
                yield
                return
            self._claims[key] = me
            self._note(key)
            try:
                yield
            finally:
                del self._claims[key]
                self._unclaimed.notify_all()

    def keep(self, key: Hashable) -> None:
        """This thread relies on it, until its outermost `taken` ends. Several may."""
        self._kept.setdefault(get_ident(), set()).add(key)
        self._note(key)

    def is_in_use(self, key: Hashable) -> bool:
        """By another thread."""
        me = get_ident()
        return self._claims.get(key, me) != me or any(key in keys for by, keys in self._kept.items() if by != me)

    @contextmanager
    def noting(self) -> Iterator[set[Hashable]]:
        """Gives the keys that other threads have, and adds those that they take meanwhile."""
        me = get_ident()
        self._noted[me] = noted = {key for key, by in self._claims.items() if by != me}
        noted.update(*(keys for by, keys in self._kept.items() if by != me))
        try:
            yield noted
        finally:
            del self._noted[me]

    def _note(self, key: Hashable) -> None:
        for by, noted in self._noted.items():
            if by != get_ident():
                noted.add(key)
