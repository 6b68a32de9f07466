"""The web UI in Chromium, against a real `nfweave serve`."""

import json
import re
from itertools import count, pairwise
from typing import NamedTuple
from urllib.parse import quote

import httpx
import pytest
from playwright.sync_api import expect

from tests.builders import chain, line, link, server
from tests.service.replicas import Replica
from tests.service.running import eventually

ODD = "<img src=x onerror=alert(1)> & \"é'/?#%2F"
ODD_SITE, ODD_LINK = "<b>d</b>", "</title><i>c/d #1"
NUMBERS = count(1)

# On a first run, the service compiles its kernels meanwhile.
expect.set_options(timeout=120_000)


class Tenant(NamedTuple):
    name: str
    token: str
    prefix: str


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A ring, so that a chain from a to c has another way. Only b and the odd site have servers."""
    folder, sites = tmp_path_factory.mktemp("ui"), ["a", "b", "c", ODD_SITE]
    links = [link(x, y) for x, y in pairwise([*sites, "a"])]
    links[2] |= {"name": ODD_LINK, "latency": "90us"}
    scenario = line(
        chain("backbone", max_latency="1ms"),
        name=ODD,
        currency="EUR",
        topology={"sites": sites, "links": links},
        devices=[server(sites=["b", ODD_SITE], count=2, cost=3600, availability=0.99, capacity={"cores": 16})],
        functions={name: {"server": line()["functions"]["g"]["server"]} for name in "fg"},
    )
    with Replica(folder, scenario, f"sqlite:///{folder}/state.db", "--no-simulate") as replica:
        replica.settled()
        yield replica


@pytest.fixture
def sign_in(browser, service):
    """The page may raise no error, log none but the `expected` ones, and call no other address."""
    home, trouble, pages = str(service.http.base_url), [], []

    def open_page(token, view="", expected=(), **options):
        def check(request):
            if not request.url.startswith(home) or token in request.url:
                trouble.append(request.url)

        pages.append(page := browser.new_page(**options))
        page.on("pageerror", trouble.append)
        page.on("console", lambda said: any(each in said.text for each in expected) or trouble.append(said.text))
        page.on("request", check)
        page.goto(f"{home}/#/{view}")
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture
def tenant(service):
    number = next(NUMBERS)
    name, prefix = f"tenant-{number}", f"172.16.{number}.0/24"
    service.http.post("/v1/tenants", json={"name": name, "prefixes": [prefix]}).raise_for_status()
    made = Tenant(name, service.http.post("/v1/tokens", json={"tenant": name}).json()["token"], prefix)
    yield made
    for each in chains_of(service, made):
        service.http.delete(f"/v1/chains/{each['id']}")


def book(service, tenant, name, host=1, **keys):
    spec = chain(name, **{"rate": "10Mbps", "match": {"src": tenant.prefix.replace("0/24", str(host))}} | keys)
    return service.http.post("/v1/chains", params={"tenant": tenant.name}, json=spec).raise_for_status().json()["id"]


def chains_of(service, tenant):
    return service.http.get("/v1/chains", params={"tenant": tenant.name}).json()["items"]


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def fill_in(page, name, **fields):
    page.get_by_label("Name").fill(name)
    page.get_by_role("combobox", name="From").select_option("a")
    page.get_by_role("combobox", name="To", exact=True).select_option("c")
    page.get_by_label("Add a function").select_option("f")
    press(page, "Add")
    for label, text in {"Rate Such": "1Gbps", **fields}.items():
        page.get_by_role("textbox", name=label).fill(text)


def click_on(page, part):
    """In the middle of its mark, as a user would."""
    mark = page.locator(f"[data-part={json.dumps(part)}]")
    box = (mark.locator("circle").first if part.startswith("site:") else mark).bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_the_page_needs_no_token_but_the_map_needs_an_operator(service, tenant):
    with httpx.Client(base_url=service.http.base_url, trust_env=False) as anyone:
        page = anyone.get("/")
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        assert "unsafe" not in page.headers["Content-Security-Policy"]
        assert anyone.get("/", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304
        assert anyone.get("/ui/base.html").status_code == 404
        assert anyone.get("/ui/map").status_code == 401
        assert anyone.get("/ui/map", headers={"Authorization": f"Bearer {tenant.token}"}).status_code == 403


def test_a_tenant_takes_the_nearest_sla_and_sees_its_chain_measured(service, sign_in, tenant):
    page = sign_in(tenant.token, "new", expected=["422"])
    quote = page.locator("#quote")
    fill_in(page, ODD, **{"Latency bound": "50"})
    expect(page.locator("nav a")).to_have_text(["Chains", "Events"])
    expect(quote).to_contain_text("unit")
    page.get_by_label("Latency bound").fill("50us")
    expect(quote).to_contain_text("cannot be met")
    page.get_by_role("button", name="Use the nearest SLA").click()
    expect(quote).to_contain_text("EUR a month")
    bound = page.get_by_label("Latency bound").input_value()
    page.keyboard.press("Enter")

    expect(page.locator("h1")).to_have_text(ODD)
    expect(page.locator("main .badge").first).to_have_text("active")
    [booked] = chains_of(service, tenant)
    assert (booked["name"], booked["max_latency"], booked["match"]["src"]) == (ODD, bound, tenant.prefix)
    eventually(lambda: service.http.get(f"/v1/chains/{booked['id']}/sla").json()["p99_us"])
    page.get_by_label("Period").select_option(label="Last hour")
    expect(page.locator(".cards dd").first).to_have_text(re.compile(r"[\d.]+\sµs\s*asks ≤\s[\d.]+\sµs met"))
    assert page.locator(".plot .p99").get_attribute("d")
    assert page.locator("img, #map").count() == 0


def test_a_late_quote_is_never_shown_and_a_lost_answer_books_once(service, sign_in, tenant):
    page, held = sign_in(tenant.token, "new", expected=["ERR_FAILED"]), []
    quote = page.locator("#quote")
    fill_in(page, "once")
    expect(quote).to_contain_text("1 Gbps")
    page.route("**/quotes", lambda route: held.append(route), times=1)
    with page.expect_request("**/quotes"):
        page.get_by_role("textbox", name="Rate Such").fill("2Gbps")
        assert "Gbps" not in quote.inner_text()
    page.get_by_role("textbox", name="Rate Such").fill("3Gbps")
    expect(quote).to_contain_text("3 Gbps")
    with page.expect_request_finished():
        held[0].continue_()

    page.route("**/chains", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Book the chain")
    expect(page.locator("form [role=alert]")).to_have_text("The service does not answer.")
    expect(quote).to_contain_text("3 Gbps")
    press(page, "Book the chain")
    expect(page.locator("h1")).to_have_text("once")
    assert [each["rate"] for each in chains_of(service, tenant)] == ["3Gbps"]


def test_a_change_keeps_other_keys_and_never_overwrites_another(service, sign_in, tenant):
    kept = {"to": ["c", "b"], "flows": 7, "traffic": {"packet_size": 500, "arrivals": "constant"}}
    address = f"/v1/chains/{(chain_id := book(service, tenant, 'shop', max_latency='2ms', **kept))}"
    page = sign_in(tenant.token, f"change/{chain_id}", expected=["404", "409", "412"])
    expect(page.locator("#quote")).to_contain_text("can be met")
    page.get_by_label("Latency bound").fill("1us")
    press(page, "Apply the change")
    expect(page.locator("form [role=alert]")).to_contain_text("The chain is as it was.")

    service.http.patch(address, json={"rate": "20Mbps"}).raise_for_status()
    page.get_by_label("Latency bound").fill("")
    press(page, "Apply the change")
    page.get_by_role("button", name="Start from the new revision").click()
    expect(page.get_by_role("textbox", name="Rate Such")).to_have_value("20Mbps")
    page.get_by_label("Latency bound").fill("")
    press(page, "Apply the change")
    expect(page.locator("h1")).to_have_text("shop")
    changed = service.http.get(address).json()
    assert changed.items() >= (kept | {"rate": "20Mbps", "revision": 3}).items()
    assert "max_latency" not in changed

    press(page, "Delete")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_text("There are no chains yet.")).to_be_visible()
    assert chains_of(service, tenant) == []


def test_firewall_rules_are_edited_in_order(service, sign_in, tenant):
    first = {"action": "allow", "proto": "tcp", "dst_port": 443}
    chain_id = book(service, tenant, "guarded", functions=["firewall"], config={"firewall": {"rules": [first]}})
    page = sign_in(tenant.token, f"change/{chain_id}")
    press(page, "Add a rule")
    page.get_by_label("Rule 2", exact=True).get_by_label("Action").select_option("deny")
    page.get_by_label("Rule 2", exact=True).get_by_label("Source", exact=True).fill("192.0.2.7")
    press(page, "Move rule 2 up")
    page.get_by_label("If none matches").select_option("allow")
    press(page, "Apply the change")
    expect(page.locator("h1")).to_have_text("guarded")
    rules = [{"action": "deny", "src": "192.0.2.7"}, first]
    assert chains_of(service, tenant)[0]["config"] == {"firewall": {"default": "allow", "rules": rules}}


def test_a_what_if_fails_nothing(service, sign_in):
    before = service.settled()
    page = sign_in(service.token, "whatif")
    expect(page.locator("#map")).to_be_visible()
    click_on(page, "link:a-b")
    expect(page.locator(".verdict")).to_have_text("No chain would be lost.")
    expect(page.get_by_role("row", name="backbone")).to_contain_text(f"replanneda → {ODD_SITE} → c")
    click_on(page, f"site:{ODD_SITE}")
    expect(page.get_by_role("row", name="backbone")).to_contain_text("lost")
    page.reload()
    press(page, f"Restore {ODD_SITE}")
    expect(page.locator(".verdict")).to_have_text("No chain would be lost.")
    assert service.chains() == before


def test_the_map_follows_a_fault_and_a_drain(service, sign_in):
    page = sign_in(service.token)
    aside = page.locator("aside")
    expect(page.locator("h1")).to_have_text(ODD)
    page.get_by_role("row", name="backbone").press("Enter")
    expect(aside).to_contain_text("a → b → c")
    expect(page.locator("#routes path")).to_have_count(2)
    service.http.put("/v1/faults/link:a-b", json={"fault": "down"}).raise_for_status()
    expect(aside).to_contain_text(f"a → {ODD_SITE} → c")
    expect(page.locator("#routes .bad")).to_have_count(1)
    expect(page.get_by_role("row", name="backbone")).to_be_focused()
    click_on(page, "link:a-b")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    press(aside, "Clear fault: a-b")
    expect(page.locator("#routes .bad")).to_have_count(0)

    page.get_by_label("Find a site, link or device").fill(ODD_LINK)
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="backbone")).to_be_visible()
    press(aside, f"Drain: {ODD_LINK}")
    press(page.get_by_role("dialog"), "Drain")
    expect(page.locator("#notices")).to_contain_text(f"{ODD_LINK} is drained.")
    press(aside, f"Resume: {ODD_LINK}")
    expect(aside).to_contain_text("idle")
    assert page.locator("img, b").count() == 0


def test_a_failover_is_shown_with_the_chain_that_it_left_without_a_backup(service, sign_in, tenant):
    safe = book(service, tenant, ODD, min_availability=0.995, pin={"f": ODD_SITE})
    service.settled()
    page = sign_in(service.token, "failover")
    expect(page.get_by_text("Every chain that needs a backup has one.")).to_be_visible()
    victim = service.http.get(f"/v1/chains/{safe}").json()["routes"][0]["instances"][0].partition("@")[2]
    service.http.put(fault := f"/v1/faults/device:{quote(victim, safe='')}", json={"fault": "down"}).raise_for_status()
    expect(page.locator(".cards")).to_contain_text("and 1 without a backup")
    expect(page.get_by_text(f"{ODD}, for {tenant.name}")).to_be_visible()
    expect(page.locator(".events")).to_contain_text("onto: backup")
    service.http.delete(fault).raise_for_status()
    expect(page.get_by_text("Every chain that needs a backup has one.")).to_be_visible()


def test_a_preview_moves_nothing_until_it_is_applied(service, sign_in, tenant):
    def sites_in_use():
        service.settled()
        return {each["site"] for each in service.http.get("/v1/network").json()["devices"] if each["instances"]}

    book(service, tenant, "stays", pin={"f": "b"})
    stray = book(service, tenant, "stray", 2, pin={"f": ODD_SITE})
    service.settled()
    service.http.patch(f"/v1/chains/{stray}", json={"pin": None}).raise_for_status()
    page = sign_in(service.token, "optimise")
    page.get_by_label("Search for").select_option("2s")
    press(page, "Preview")
    expect(page.locator(".cards")).to_contain_text("-3,600 EUR")
    expect(page.get_by_role("row", name="stray")).to_contain_text("replanned")
    assert sites_in_use() == {"b", ODD_SITE}
    press(page, "Apply")
    press(page.get_by_role("dialog"), "Apply")
    expect(page.locator(".verdict")).to_contain_text("applied")
    assert sites_in_use() == {"b"}


def test_an_operator_lets_a_tenant_in_and_out(service, sign_in):
    page = sign_in(service.token, "tenants", expected=["422"])
    dialog = page.get_by_role("dialog")
    press(page, "New tenant")
    dialog.get_by_label("Name").fill(ODD)
    dialog.get_by_label("Prefixes").fill("192.0.2.1/24")
    press(dialog, "Create")
    expect(dialog).to_contain_text("192.0.2.0/24?")
    dialog.get_by_label("Prefixes").fill("192.0.2.0/24")
    press(dialog, "Create")
    press(page, f"Edit: {ODD}")
    dialog.get_by_label("Most chains").fill("3")
    press(dialog, "Save")
    press(page, f"New token: {ODD}")
    dialog.get_by_label("Label").fill("portal")
    press(dialog, "Issue")
    token = page.get_by_label("shown only this once").input_value()
    press(dialog, "Done")

    theirs = sign_in(token, "network", expected=["401"])
    expect(theirs.locator("#who")).to_have_text(ODD)
    expect(theirs.locator(".cards")).to_contain_text("of a quota of 3")
    press(page, "Revoke: portal")
    press(dialog, "Revoke")
    expect(theirs.locator("#sign-in")).to_contain_text("unknown, expired or revoked")
    assert theirs.evaluate("sessionStorage.length + localStorage.length") == 0
    assert token not in page.content()


def test_chains_are_paged_and_searched_by_the_service(service, sign_in, tenant):
    for number in range(17):
        book(service, tenant, f"shop-{number}", number + 1)
    page = sign_in(tenant.token)
    names = page.locator("tbody a")
    expect(names).to_have_count(15)
    press(page, "Next")
    expect(names).to_have_text(["shop-15", "shop-16"])
    page.get_by_label("Name").fill("op-3")
    expect(names).to_have_text(["shop-3"])


def test_every_view_fits_a_phone_in_the_dark(service, sign_in):
    page = sign_in(service.token, viewport={"width": 360, "height": 740}, color_scheme="dark")
    shown = {
        "network": "#map",
        f"chain/{next(iter(service.chains()))}": "#routes path",
        "new": "#quote p",
        "chains": ".plot",
        "whatif": "#map",
        "optimise": "form",
        "failover": ".cards",
        **dict.fromkeys(("devices", "links", "tenants", "events", "audit"), "tbody tr"),
    }
    expect(page.locator("#connection")).to_have_text("Live")
    for view, proof in shown.items():
        page.evaluate("view => new Promise(done => { onhashchange = done; location.hash = view; })", f"#/{view}")
        expect(page.locator(proof).first).to_be_attached()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, view
        assert page.locator("#trouble > *, img").count() == 0, view
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 28)")


def test_a_restart_loses_no_event_and_its_time_is_unknown(service, sign_in, tenant):
    book(service, tenant, "before")
    page = sign_in(tenant.token, "events", expected=["net::ERR_"])
    expect(page.get_by_role("row", name="chain active")).to_have_count(1)
    page.route("**/events?after=*", lambda route: route.abort())
    service.process.terminate()
    service.process.wait()
    expect(page.locator("#connection")).to_have_text("Reconnecting")
    service.start()
    book(service.ready(), tenant, "meanwhile", 2)
    page.unroute("**/events?after=*")
    expect(page.locator("#connection")).to_have_text("Live")
    expect(page.get_by_role("row", name="chain pending").get_by_role("link")).to_have_text(["meanwhile", "before"])
    page.get_by_role("link", name="before").first.click()
    expect(page.locator(".plot .unknown").first).to_be_attached()
    assert page.locator(".plot .down").count() == 0


def test_an_operator_moves_some_flows_and_the_tenant_sees_how_it_went(service, sign_in, tenant):
    made = book(service, tenant, "roaming")
    service.settled()
    page = sign_in(service.token, f"chain/{made}", expected=["422"])
    press(page, "Move")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Device").select_option(f"server-{ODD_SITE}-2")
    dialog.get_by_label("Share").fill("most")
    press(dialog, "Move")
    expect(dialog).to_contain_text("not a fraction")
    dialog.get_by_label("Share").fill("25%")
    press(dialog, "Move")
    for each in (page, theirs := sign_in(tenant.token, f"chain/{made}")):
        expect(each.locator("section", has=each.get_by_role("heading", name="Migrations"))).to_contain_text("in order")
    assert [each["share"] for each in service.http.get(f"/v1/chains/{made}").json()["routes"]] == [0.75, 0.25]
    expect(theirs.get_by_role("button", name="Move")).to_have_count(0)
