import asyncio
import threading
from contextlib import ExitStack, closing

import pytest
from starlette.exceptions import HTTPException

from nfweave.models.service.records import Caller
from nfweave.orchestrator.rest.compiler import Compiler
from nfweave.orchestrator.rest.limits import MAX_UPLOADS
from nfweave.orchestrator.service import programs
from tests.programs import FILTER, dropping
from tests.service.api import SCENARIO, Api, chain

NETWORK = SCENARIO | {"profiles": [], "devices": [*SCENARIO["devices"], {"name": "p4", "site": "metro"}]}


@pytest.fixture
def api(start_api):
    return start_api(scenario=NETWORK)


@pytest.fixture
def acme(api):
    client = api.tenant("acme", "10.0.0.0/8")
    client.expect(201, "PUT", "/programs/guard", {"source": FILTER, "description": "Drops by type"})
    return client


def guarded(number=1, **keys):
    return chain(number, functions=["acme/guard", "firewall"], rate="10Mbps") | keys


def instances(api, chain_id):
    return api.operator.read(f"/chains/{chain_id}")["routes"][0]["instances"]


def test_an_upload_shows_its_tables_and_is_offered_only_to_its_owner(api, acme):
    other = api.tenant("other", "10.0.0.0/8")
    shown = acme.read("/programs/guard")
    assert (shown["function"], shown["source"], shown["description"]) == ("acme/guard", FILTER, "Drops by type")
    [table] = shown["tables"]
    assert (table["name"], table["keys"]) == ("Guard.kinds", [{"name": "kind", "match": "exact", "bits": 16}])
    assert table["actions"]["Guard.retag"] == {"kind": 16}
    assert [each["name"] for each in acme.items("/programs")] == ["guard"]
    assert api.operator.read("/programs/guard", tenant="acme") == shown

    assert "acme/guard" in str(acme.read("/catalogue"))
    assert "acme/guard" not in str(other.read("/catalogue"))
    assert other.items("/programs") == []
    refused = other.expect(422, "POST", "/chains", guarded())
    assert refused == other.expect(422, "POST", "/chains", guarded(functions=["acme/other", "firewall"])) | {
        key: refused[key] for key in ("detail", "errors")
    }
    assert refused["detail"].startswith("functions: unknown function 'acme/guard'; choose from firewall")


def test_the_operators_programs_are_everyones_to_run_but_not_to_read(api, acme):
    api.operator.expect(201, "PUT", "/programs/shared", {"source": FILTER})
    acme.book(guarded(functions=["shared"]))
    acme.expect(404, "GET", "/programs/shared")
    assert "runs the program" in api.operator.expect(409, "DELETE", "/programs/shared")["detail"]
    assert "already" in api.operator.expect(409, "PUT", "/programs/nat", {"source": FILTER})["detail"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (FILTER.replace("kinds.apply", "sorts.apply"), "line 13: "),
        (f'#include "/etc/passwd"\n{FILTER}', "line 1: "),
        (FILTER + " " * 300_000, "characters"),
    ],
    ids=["unknown name", "include", "size"],
)
def test_a_bad_program_is_refused_and_the_old_one_kept(acme, source, cause):
    assert cause in acme.expect(422, "PUT", "/programs/guard", {"source": source})["detail"]
    assert acme.read("/programs/guard")["source"] == FILTER


def test_names_and_numbers_of_programs_are_limited(acme, monkeypatch):
    acme.expect(422, "PUT", "/programs/two words", {"source": FILTER})
    monkeypatch.setattr(programs, "MAX_PROGRAMS", 1)
    assert "limit is 1" in acme.expect(403, "PUT", "/programs/more", {"source": FILTER})["detail"]
    acme.expect(200, "PUT", "/programs/guard", {"source": f"\ufeff{FILTER}\r\n"})


def test_a_program_cannot_change_under_a_chain(api, acme):
    api.reconcile()
    made, larger = acme.active(guarded())["id"], FILTER.replace("size = 4", "size = 500")
    before = acme.expect(200, "PUT", "/programs/guard", {"source": FILTER, "description": "Drops by type"})
    assert made in acme.expect(409, "PUT", "/programs/guard", {"source": larger})["detail"]
    acme.expect(409, "DELETE", "/programs/guard")

    acme.finish("DELETE", f"/chains/{made}")
    assert acme.expect(200, "PUT", "/programs/guard", {"source": larger})["needs"] != before["needs"]
    again = acme.active(guarded(config={"acme/guard": {"tables": {"kinds": {"entries": dropping(*range(9))}}}}))
    acme.finish("DELETE", f"/chains/{again['id']}")
    acme.expect(204, "DELETE", "/programs/guard")
    acme.expect(422, "POST", "/chains", guarded())


def test_a_programs_chain_is_fenced_to_its_addresses(api, acme):
    made = acme.book(guarded()), acme.book(chain(2))

    def fences(books):
        records = (books.records[each] for each in made)
        return [list(map(str, books.deployment(each, next(each.reserved.placements)).fence)) for each in records]

    assert api.desk.look(fences).result() == [["10.1.1.0/24"], []]


def test_chains_share_no_instance_of_a_program(api, acme):
    first, second = (instances(api, acme.book(guarded(number))) for number in (1, 2))
    assert first[0] != second[0]


def test_a_table_is_filled_and_changed_on_the_same_instance(api, acme):
    api.reconcile()
    made = acme.active(guarded(config={"acme/guard": {"tables": {"kinds": {"entries": dropping(1)}}}}))["id"]
    table, before = f"/chains/{made}/tables/Guard.kinds", instances(api, made)
    assert acme.read(table) == {"entries": dropping(1), "default": None}

    acme.finish("PUT", table, {"entries": dropping(1, "0x800"), "default": {"action": "retag", "params": {"kind": 7}}})
    retagged = {"match": {"kind": "1"}, "action": "retag", "params": {"kind": 2}}
    acme.finish("PATCH", table, {"remove": [{"match": {"kind": 2048}}, {"match": {"kind": 9}}], "add": [retagged]})
    assert acme.read(table) == {"entries": [retagged], "default": {"action": "retag", "params": {"kind": 7}}}

    resend = {"action": "resend", "params": {"dst": "02:00:00:00:00:01"}}
    acme.finish("PUT", f"/chains/{made}/tables/kinds", {"default": resend}, headers={"If-Match": '"3"'})
    assert acme.read(table) == {"entries": [], "default": resend}
    acme.expect(412, "PUT", table, {}, headers={"If-Match": '"3"'})
    assert instances(api, made) == before


@pytest.mark.parametrize(
    ("method", "table", "body", "status", "cause"),
    [
        ("PUT", "kinds", {"entries": dropping(1 << 16)}, 422, "does not fit in 16 bits"),
        ("PUT", "kinds", {"entries": dropping(*range(5))}, 422, "4"),
        ("PUT", "kinds", {"entries": [{"match": {"kind": 1}, "action": "dorp"}]}, 422, "did you mean 'drop'"),
        ("PUT", "kinds", {"entrys": []}, 422, "did you mean 'entries'"),
        ("PATCH", "kinds", {"remove": [{"match": {"knd": 1}}]}, 422, "remove[0].match.knd"),
        ("PATCH", "kinds", {"add": dropping(2, 3, 4, 5)}, 422, "4"),
        ("PUT", "knids", {}, 404, "kinds"),
        ("PUT", "kinds?function=firewall", {}, 404, "no P4 program 'firewall'"),
    ],
)
def test_bad_entries_change_nothing(acme, method, table, body, status, cause):
    made = acme.book(guarded(config={"acme/guard": {"tables": {"kinds": {"entries": dropping(1)}}}}))
    assert cause in acme.expect(status, method, f"/chains/{made}/tables/{table}", body)["detail"]
    assert acme.read(f"/chains/{made}/tables/kinds")["entries"] == dropping(1)
    assert acme.read(f"/chains/{made}")["revision"] == 1


def test_another_tenant_cannot_read_or_fill_a_table(api, acme):
    table, other = f"/chains/{acme.book(guarded())}/tables/kinds", api.tenant("other", "10.0.0.0/8")
    for method, body in (("GET", None), ("PUT", {"entries": dropping(1)}), ("PATCH", {"add": dropping(1)})):
        other.expect(404, method, table, body)
    assert acme.read(table)["entries"] == []


def test_a_table_of_two_programs_must_be_told_apart(acme):
    acme.expect(201, "PUT", "/programs/twin", {"source": FILTER})
    table = f"/chains/{acme.book(guarded(functions=['acme/guard', 'acme/twin']))}/tables/kinds"
    assert "`function`" in acme.expect(422, "GET", table)["detail"]
    acme.expect(202, "PUT", table, {"entries": dropping(5)}, params={"function": "acme/twin"})
    assert [acme.read(table, function=f"acme/{each}")["entries"] for each in ("guard", "twin")] == [[], dropping(5)]


def test_another_replica_follows_uploads_and_deletions(api, acme, database):
    first = acme.book(guarded())
    with ExitStack() as stack:
        there = Api(stack, database, NETWORK).client(acme.token)
        assert there.read(f"/chains/{first}/tables/kinds")["entries"] == []
        acme.expect(201, "PUT", "/programs/later", {"source": FILTER})
        there.book(guarded(2, functions=["acme/later"]))
        acme.expect(201, "PUT", "/programs/brief", {"source": FILTER})
        assert len(there.items("/programs")) == 3
        acme.expect(204, "DELETE", "/programs/brief")
        there.expect(422, "POST", "/chains", guarded(3, functions=["acme/brief"]))


def test_a_deleted_tenants_programs_do_not_pass_to_the_next_of_its_name(api, acme):
    api.operator.expect(204, "DELETE", "/tenants/acme")
    assert api.tenant("acme").items("/programs") == []


def test_tenants_take_turns_to_compile():
    order, begun = [], threading.Event()

    async def uploads(compiler):
        def upload(tenant):
            caller = Caller._make([tenant] * len(Caller._fields))
            return asyncio.ensure_future(compiler(caller, lambda: begun.wait(30) and order.append(tenant)))

        waiting = [*(upload("busy") for _ in range(MAX_UPLOADS)), upload("calm")]
        with pytest.raises(HTTPException, match="429"):
            await upload("busy")
        begun.set()
        await asyncio.gather(*waiting)
        await upload("busy")

    with closing(Compiler()) as compiler:
        asyncio.run(uploads(compiler))
    assert order == ["busy", "calm", *["busy"] * MAX_UPLOADS]
