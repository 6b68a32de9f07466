import threading
from contextlib import closing

import pytest

from nfweave.orchestrator.service import desk
from nfweave.orchestrator.service.keeper import Keeper
from tests.service.running import Stepped


def test_the_desk_outlives_books_that_cannot_be_read_while_it_is_idle(database, monkeypatch):
    Stepped(database, "example:starter")
    tried = threading.Event()

    def unreadable(_):
        tried.set()
        raise ValueError("a later release wrote them")

    monkeypatch.setattr(desk, "_IDLE_SECONDS", 0.01)
    with closing(desk.Desk(database)) as serving:
        with monkeypatch.context() as patch:
            patch.setattr(Keeper, "current", unreadable)
            assert tried.wait(30)
            with pytest.raises(ValueError, match="a later release"):
                serving.look(lambda books: books.stated.name).result(5)
        assert serving.look(lambda books: list(books.stated.network.sites)).result(30)
