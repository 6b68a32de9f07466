"""The studies' reports, in a real browser."""

from functools import partial

import pytest
from playwright.sync_api import expect

import nfweave
from tests.builders import chain, fpga, line, link, server

ODD = "<img src=x onerror=alert(1)> $x^$ </script> 東京"


@pytest.fixture(scope="module")
def result():
    topology = {"sites": ["a", ODD, "c"], "links": [link("a", ODD, availability=0.99), link(ODD, "c", name="far")]}
    chains = chain(ODD, max_latency="200us"), chain("near", to=ODD)
    scenario = line(*chains, name=ODD, topology=topology, devices=[server(name=ODD, sites="a"), fpga(site="a")])
    return nfweave.plan(scenario, simulate=False, time_limit=0.1)


STUDIES = {
    "whatif": lambda result: nfweave.whatif(result, {"fail": "link:far", "scale": 3}, time_limit=0.05),
    "n-1": nfweave.n_minus_1,
    "headroom": partial(nfweave.headroom, time_limit=0.02),
    "purchase": lambda result: nfweave.purchase(
        result, {"periods": [{"name": ODD, "growth": "2000%"}]}, time_limit=0.2
    ),
    "tradeoff": partial(nfweave.tradeoff, time_limit=0.02),
    "diff": lambda result: nfweave.diff(result, nfweave.whatif(result, {"scale": 3}, simulate=False).answer.plan),
    "verify": lambda result: nfweave.review(result, result.plan.model_copy(update={"cost": 9})),
    "simulate": lambda result: nfweave.simulate(result, result),
}


@pytest.mark.parametrize("name", STUDIES)
@pytest.mark.slow_after(3)
def test_each_study_has_a_picture_and_a_table_and_names_stay_text(name, result, visit, tmp_path):
    study = STUDIES[name](result)
    report, *others = study.save(tmp_path)
    page = visit(report)
    assert (report.name, {each.suffix for each in others}) == (f"{name}.html", {".json", ".csv"})
    expect(page.locator("h1")).to_have_text(ODD)
    expect(page.locator("img")).to_have_count(0)
    assert page.locator("section svg").count()
    assert page.locator("tbody tr").count() == sum(min(len(each), 15) for each in study.tables.values()) > 0


def test_the_map_marks_what_failed_and_tables_sort_by_value(result, visit, tmp_path):
    page = visit(STUDIES["n-1"](result).save(tmp_path)[0])
    expect(page.locator("#routes path.bad")).to_have_count(2)
    page.locator("#table-failures").get_by_role("button", name="Ends there").click()
    expect(page.locator("#table-failures tbody tr").first).to_contain_text("site:a")
