"""The OpenAPI document, and whether the service keeps to it."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import nfweave
from tests.service.api import SCENARIO, chain

EXAMPLES = os.environ.get("NFWEAVE_API_EXAMPLES")
"""For a longer search: how many requests each route gets, beside those at its schema's bounds and in sequences."""
WITH_A_SWITCH = SCENARIO | {"profiles": [], "devices": [{"name": "p4", "site": "metro"}]}


@pytest.mark.slow
def test_schemathesis_finds_no_fault(api, tmp_path):
    api.tenant("acme", "10.1.0.0/16").book(chain())
    api.operator.expect(202, "POST", "/optimisations")
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json", "--no-color"),
        *("--header", f"Authorization: Bearer {api.operator.token}", "--seed", "1", "--checks", "all"),
        # No schema can say which sites exist; and a chain stays readable while it is `deleting`.
        *("--exclude-checks", "positive_data_acceptance,use_after_free", "--suppress-health-check", "all"),
        *(("--max-examples", EXAMPLES) if EXAMPLES else ("--max-examples", "5", "--phases", "examples,fuzzing")),
    ]
    environment = {
        "SCHEMATHESIS_HOOKS": "tests.service.api_hooks",
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "OWN_TOKEN_ID": api.operator.items("/tokens")[0]["id"],
    }
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert re.search(r"Selected: (\d+)/\1\s+Tested: \1\b", done.stdout)
    assert api.operator.read("/ledger/audit")["clean"]


def test_every_call_is_described_and_every_example_works(start_api):
    starter = nfweave.load("example:starter")
    api = start_api(scenario=replace(starter, devices=starter.devices | nfweave.load(WITH_A_SWITCH).devices))
    document = api.nobody.get(f"{api.url}/openapi.json").json()
    known = {"{id}": api.operator.items("/chains")[0]["id"], "{name}": "acme", "{part}": "link:metro-cloud"}
    upload = document["paths"]["/v1/programs/{name}"]["put"]["requestBody"]["content"]["application/json"]
    api.operator.expect(201, "PUT", "/programs/guard", upload["examples"]["a_filter"]["value"])
    table = f"{api.operator.book(chain(functions=['guard'], rate='1Mbps'))}/tables/kinds"
    counted = f"{api.operator.book(chain(2, functions=['synapses'], rate='1Mbps'))}/synapses"
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            assert operation["description"], (method, path)
            assert all(each["description"] for each in operation.get("parameters", ())), (method, path)
            examples = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("examples")
            assert examples or "requestBody" not in operation
            for example in (examples or {}).values():
                target = path.replace("{id}/tables/{table}", table).replace("{id}/synapses", counted)
                target = re.sub(r"\{\w+\}", lambda found: known[found[0]], target)
                answer = api.operator.request(method, api.url + target, json=example["value"])
                assert answer.is_success, (method, path, answer.text)


def test_a_wrong_method_is_told_the_right_ones(api):
    answer = api.operator.put("/chains/x")
    assert answer.status_code == 405
    assert set(answer.headers["allow"].split(", ")) - {"HEAD"} == {"GET", "PATCH", "DELETE"}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_docs_work_offline(api, browser):
    page, asked = browser.new_page(), []
    page.on("request", lambda request: asked.append(request.url))
    page.route(lambda url: not url.startswith(api.url), lambda route: route.abort())
    page.goto(f"{api.url}/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.get_by_role("textbox").fill(api.operator.token)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".close-modal").click()
    page.get_by_text("Quote Chain").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    assert '"accepted": true' in page.locator(".live-responses-table .highlight-code").inner_text()
    page.close()
    assert all(each.startswith(api.url) for each in asked)
