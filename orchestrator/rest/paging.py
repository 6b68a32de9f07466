"""Lists, a page at a time. A cursor is the last item's key, so a list may change while it is read."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, TypeVar

from fastapi import Depends, Query
from sqlalchemy import Column, Connection, Row, Select

from nfweave.models.errors import Fault, InputError
from nfweave.models.names import natural
from nfweave.models.service.resources import Page
from nfweave.orchestrator.rest.limits import MAX_PAGE, PAGE


class _Named(Protocol):
    @property
    def name(self) -> str: ...


R = TypeVar("R")
T = TypeVar("T")
N = TypeVar("N", bound=_Named)

BAD_CURSOR = Fault("cursor: it does not come from this list", "pass the `next` of the page before")


@dataclass(frozen=True)
class Window:
    limit: int
    after: str | None

    def of_rows(
        self,
        connection: Connection,
        query: Select[Any],
        key: Column[Any],
        show: Callable[[Row[Any]], T],
        *,
        newest_first: bool = False,
    ) -> Page[T]:
        if self.after is not None:
            if key.type.python_type is int and not re.fullmatch(r"[0-9]{1,18}", self.after):
                raise InputError(BAD_CURSOR)
            after = key.type.python_type(self.after)
            query = query.where(key < after if newest_first else key > after)
        rows = connection.execute(query.order_by(key.desc() if newest_first else key).limit(self.limit + 1)).all()
        return self._page(rows, lambda row: str(getattr(row, key.name)), show)

    def of_named(self, items: Sequence[N]) -> Page[N]:
        later = (each for each in items if self.after is None or natural(each.name) > natural(self.after))
        return self._page(sorted(later, key=lambda each: natural(each.name)), lambda each: each.name, lambda e: e)

    def _page(self, rows: Sequence[R], key: Callable[[R], str], show: Callable[[R], T]) -> Page[T]:
        last = key(rows[self.limit - 1]) if len(rows) > self.limit else None
        return Page(items=[show(each) for each in rows[: self.limit]], next=last and cursor_of(last))


def cursor_of(key: str) -> str:
    return base64.urlsafe_b64encode(key.encode()).decode().rstrip("=")


async def _window(
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE, description="At most this many items.")] = PAGE,
    cursor: Annotated[str, Query(max_length=2000, description="The `next` of the page before.")] = "",
) -> Window:
    try:
        after = base64.b64decode(cursor + "=" * (-len(cursor) % 4), "-_", validate=True).decode()
    except ValueError:
        raise InputError(BAD_CURSOR) from None
    if "\0" in after:
        raise InputError(BAD_CURSOR)
    return Window(limit, after or None)


Paged = Annotated[Window, Depends(_window)]
