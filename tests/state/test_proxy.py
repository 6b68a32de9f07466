import pytest

from nfweave.state.errors import StoreAwayError
from nfweave.state.tables import Table
from nfweave.state.triggers import Trigger
from tests.waiting import until


def test_one_claim_wins(new_proxy):
    a, b = Table(new_proxy(), "c", "t"), Table(new_proxy(), "c", "t")
    assert a.claim({b"k": b"a"}, 60).result() == [b"a"]
    assert b.claim({b"k": b"b", b"j": b""}, 60).result() == [b"a", b""]
    assert a.get([b"k", b"j", b"x"]).result() == [b"a", b"", None]
    assert b.release({b"k": b"b", b"j": b""}).result() == [False, True]
    assert a.renew({b"k": b"a"}, 600).result() == [True]


def test_restart(new_proxy, redis_server):
    proxy, seen = new_proxy(), []
    proxy.watch(seen.append)
    first = proxy.reached().result()
    redis_server.kill()
    with pytest.raises(StoreAwayError):
        Table(proxy, "c", "t").put({b"k": b"v"}, 5).result()
    redis_server.start()
    until(lambda: len(seen) == 3)
    assert [(each.up, each.emptied) for each in seen] == [(True, False), (False, False), (True, True)]
    assert proxy.reached().result().name != first.name


def test_trigger(new_proxy):
    fired = []
    for _ in range(3):
        (proxy := new_proxy()).reached().result()
        Trigger(
            proxy,
            "c",
            "t",
            window=600,
            width=2,
            check=lambda k, t: t[0] >= 30,
            action=lambda *a: fired.append(a),
            quiet=60,
        ).add(b"k", 10, 1)
    assert until(lambda: fired) == [(b"k", (30, 3))]
