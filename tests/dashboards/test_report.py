"""The report, in a real browser."""

import networkx as nx
import numpy as np
import pytest
from playwright.sync_api import expect

import nfweave
from nfweave.dashboards.placement import site_points
from tests.builders import chain, line, link, server


@pytest.fixture
def show(visit, tmp_path):
    def open_report(scenario, **options):
        nfweave.plan(scenario, time_limit=0.2, **options).save(tmp_path)
        return visit(tmp_path / "report.html")

    return open_report


def test_the_report_shows_the_map_the_bill_and_each_chain(show):
    page = show("example:regional-isp")
    expect(page.locator(".verdict")).to_contain_text("9 of 9 chains accepted")
    expect(page.locator("#sites .site")).to_have_count(9)
    expect(page.locator("#links path")).to_have_count(12)
    expect(page.locator("#chains tbody .bar b")).to_have_count(9)
    expect(page.locator("#bill")).to_contain_text("cgnat licences")
    lyon, marseille = (page.locator(".site", has_text=name).bounding_box()["y"] for name in ("Lyon", "Marseille"))
    assert lyon < marseille


def test_choosing_a_chain_shows_its_route_its_backup_and_its_latency(show):
    page = show("example:regional-isp")
    page.locator("#chains tr", has_text="hospital").click()
    for words in ("hospital", "Its backup", "Propagation", "Queueing", "Simulated back"):
        expect(page.locator("#detail")).to_contain_text(words)
    assert page.locator("#routes path.backup").count() > 0 < page.locator("#routes path:not(.backup)").count()


def test_long_tables_page_filter_and_sort(show):
    page = show("example:abilene", simulate=False)
    expect(page.locator("#chains .pager")).to_contain_text("1–15 of 264")
    page.locator("#chains").get_by_role("searchbox").fill("standard-chin")
    expect(page.locator("#chains tbody tr")).to_have_count(11)
    page.locator("#chains").get_by_role("button", name="Rate").click()
    expect(page.locator("#chains tbody td").first).to_have_text("standard-CHINng-LOSAng")


def test_users_text_stays_text_and_refusals_are_explained(show):
    odd = "</script><img src=x onerror=alert(1)>{{7*7}}"
    scenario = line(
        chain(odd, to=odd, functions=[]),
        chain(f"late {odd}", to=odd, max_latency="1us"),
        name=odd,
        currency=odd,
        topology={"sites": ["a", odd], "links": [link("a", odd)]},
        devices=[server(name=odd)],
        instances=[{"name": odd, "needs": {"cores": 1}}, {"name": f"big {odd}", "needs": {"cores": 99}}],
    )
    page = show(scenario)
    expect(page.locator("img")).to_have_count(0)
    for part in ("h1", "#detail h3", "#bill", "#devices", "#refusals", "#queues", "#sites"):
        expect(page.locator(part)).to_contain_text(odd)
    expect(page.locator("#refusals")).to_contain_text("the nearest SLA that would pass has max_latency")


@pytest.mark.parametrize("scenario", [{}, line(chain(max_latency="1ns")), {"topology": {"source": "fat-tree"}}])
def test_a_plan_with_nothing_in_it_still_has_a_report(show, scenario):
    expect(show(scenario).locator("#bill tfoot")).to_have_text("Total0")


@pytest.mark.parametrize("size", [1, 2, 3, 40, 600])
def test_sites_without_coordinates_get_places_of_their_own(size):
    graph = nx.gnm_random_graph(size, size, seed=1)
    for located in (False, True):
        if located:
            graph.nodes[0].update(longitude=179.5, latitude=10.5)
        points = site_points(nfweave.load({"topology": {"source": graph}}).network)
        assert np.isfinite(points).all()
        assert len(np.unique(points, axis=0)) == size
