"""Tenants see and lift their own blocks, by the API and the command line."""

from ipaddress import ip_address

from typer.testing import CliRunner

from nfweave.cli import app
from nfweave.orchestrator.service.defence import stored
from tests.service.api import chain
from tests.service.running import eventually


def test_a_tenant_sees_and_lifts_its_own_block_and_nobody_elses(api):
    api.reconcile()
    owner, other = api.tenant("acme", "10.1.0.0/16"), api.tenant("other", "10.2.0.0/16")
    booked = owner.active(chain(functions=["firewall", "sqli_detector"]))
    api.desk.change(
        lambda session: stored.add(session, booked["id"], "it matched", 600, ip_address("10.1.1.9"))
    ).result()
    (block,) = eventually(lambda: [each for each in owner.items("/defences") if each["state"] == "active"])
    assert (block["chain"], block["address"], block["direction"]) == (booked["id"], "10.1.1.9", "forward")
    assert api.operator.items("/defences", chain=booked["id"]) == [block]
    assert 'nfweave_defences{kind="block",state="active"} 1.0' in api.operator.get(f"{api.url}/metrics").text
    assert other.items("/defences") == other.items("/defences", chain=booked["id"], show="all") == []
    assert api.operator.items("/defences", tenant="other") == other.backlog() == []
    for method in ("GET", "DELETE"):
        other.expect(404, method, f"/defences/{block['id']}")

    def run(*arguments):
        done = CliRunner().invoke(
            app, ["defences", *arguments], env={"NFWEAVE_URL": api.url, "NFWEAVE_TOKEN": owner.token}
        )
        assert done.exit_code == 0, done.output
        return done.output

    assert "10.1.1.9" in run("list", "web-1")
    assert "state: lifted" in run("lift", block["id"])
    assert owner.expect(200, "DELETE", f"/defences/{block['id']}")["state"] == "lifted"
    assert ("10.1.1.9" in run("list"), "10.1.1.9" in run("list", "--all")) == (False, True)
    assert [each["kind"] for each in owner.backlog()][-2:] == ["defence.active", "defence.lifted"]
    audited = [(each["action"], each["tenant"], each["outcome"]) for each in api.operator.items("/audit")[:3]]
    assert audited == [
        ("defence.lift", "acme", "done"),
        ("defence.lift", "other", "refused"),
        ("defence.block", "acme", "done"),
    ]
    assert owner.read(f"/chains/{booked['id']}") == booked
