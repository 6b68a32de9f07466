from urllib.parse import quote

from nfweave.models.plan import Plan
from tests.service.api import chain
from tests.service.running import eventually


def device_of(operator, chain_id):
    plan = operator.read("/plan")
    [instance] = next(each for each in plan["chains"] if each["id"] == chain_id)["routes"][0]["instances"]
    return next(each["device"] for each in plan["instances"] if each["name"] == instance)


def test_the_plan_and_the_map_show_what_is_booked(api):
    made = api.operator.book(chain(max_latency="250us"))
    [entry] = Plan.model_validate(api.operator.read("/plan")).chains
    assert (entry.name, entry.id) == ("web-1", made)
    network = api.operator.read("/network")
    assert (network["name"], network["driver"], network["states"]) == ("triangle", "simulated", {"pending": 1})
    assert len({(each["x"], each["y"]) for each in network["sites"]}) == 3
    assert all(0 < each["x"] < network["width"] and 0 < each["y"] < network["height"] for each in network["sites"])
    assert [each["reserved_bps"] for each in network["links"]] == [[10**8] * 2, [10**8] * 2, [0, 0]]
    for link, users in (("office-metro", [made]), ("dark/fibre 1", [])):
        assert [each["id"] for each in api.operator.items("/chains", through=f"link:{link}")] == users
    api.tenant("acme").expect(403, "GET", "/chains?through=link:office-metro")
    assert [each["name"] for each in network["devices"] if each["chains"]] == [device_of(api.operator, made)]


def test_a_device_is_drained_resumed_removed_and_added(api):
    api.reconcile()
    operator = api.operator
    made = operator.active(chain())["id"]
    path = f"/devices/{(device := device_of(operator, made))}"
    operator.expect(409, "DELETE", path)
    operator.finish("POST", f"{path}/drain")
    assert device_of(operator, made) != device
    assert operator.read(path)["use"] == "drained"
    operator.expect(204, "POST", f"{path}/resume")
    assert operator.read(path)["use"] == "open"
    operator.expect(204, "DELETE", path)
    for method, end in (("GET", ""), ("DELETE", ""), ("POST", "/drain"), ("POST", "/resume")):
        operator.expect(404, method, path + end)
    added = operator.expect(201, "POST", "/devices", {"name": "rack/7", "kind": "fpga", "site": "metro", "count": 2})
    assert added == {"names": ["rack/7-metro-1", "rack/7-metro-2"]}
    operator.finish("POST", "/devices/rack/7-metro-2/drain")
    operator.expect(422, "POST", "/devices", {"name": "x", "site": "nowhere"})
    assert operator.read("/ledger/audit")["clean"]


def test_links_may_have_any_printable_name(api):
    api.reconcile()
    operator, name = api.operator, "ü 50%/a?b#c/drain"
    entry = {"name": name, "between": ["office", "cloud"], "latency": "10us", "capacity": "1Gbps"}
    assert operator.expect(201, "POST", "/links", entry) == {"names": [name]}
    made, path = operator.active(chain(max_latency="120us"))["id"], f"/links/{quote(name, safe='')}"
    assert operator.read(path)["reserved_bps"] == [10**8] * 2
    operator.finish("PATCH", f"/chains/{made}", {"max_latency": None})
    operator.finish("POST", f"{path}/drain")
    assert name not in operator.read(f"/chains/{made}")["routes"][0]["links"]
    operator.expect(204, "DELETE", path)
    assert [each["name"] for each in operator.items("/links")] == ["dark/fibre 1", "metro-cloud", "office-metro"]


def test_a_fault_moves_the_chain(api, start_api):
    api.reconcile()
    operator = api.operator
    made = operator.active(chain())["id"]
    device = device_of(operator, made)
    operator.expect(204, "PUT", f"/faults/device:{device}", {"fault": "down"})
    eventually(lambda: operator.read(f"/devices/{device}")["down"])
    eventually(lambda: device_of(operator, made) != device)
    operator.expect(204, "DELETE", f"/faults/device:{device}")
    eventually(lambda: not operator.read(f"/devices/{device}")["down"])
    operator.expect(404, "PUT", "/faults/device:none", {"fault": "down"})
    operator.expect(422, "PUT", f"/faults/device:{device}", {"fault": "melt"})
    start_api(driver="real").operator.expect(409, "PUT", f"/faults/device:{device}", {"fault": "down"})


def test_studies_are_operations(api):
    operator = api.operator
    made = operator.book(chain())
    preview = operator.expect(202, "POST", "/optimisations", {"time_limit": "100ms"})["id"]
    operator.expect(409, "POST", f"/optimisations/{preview}/apply")
    api.reconcile()
    device = device_of(operator, made)
    result = operator.finish("POST", "/whatifs", {"fail": [f"device:{device}"]})["result"]
    assert [(each["name"], each["outcome"]) for each in result["chains"]] == [("web-1", "replanned")]
    assert device_of(operator, made) == device
    assert "moves" in operator.read(f"/operations/{preview}")["result"]
    assert operator.finish("POST", f"/optimisations/{preview}/apply")["target"] == preview
    operator.expect(404, "POST", "/optimisations/none/apply")
    operator.expect(422, "POST", "/optimisations", {"time_limit": "1h"})
    operator.expect(422, "POST", "/whatifs", {"fial": []})
