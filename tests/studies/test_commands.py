import csv
import json

import pytest

import nfweave
from nfweave.cli.questions import changes_in, forecast_in
from tests.builders import chain, line, server
from tests.nfweave.test_cli import run


@pytest.fixture
def planned(write, tmp_path):
    path = write("scenario.json", json.dumps(line(chain(), chain("=1+1", to="b"), devices=[server(sites="a")])))
    nfweave.plan(path, simulate=False).save(tmp_path)
    return path, "--plan", tmp_path / "plan.json"


@pytest.mark.slow
def test_a_whatif_prints_one_document_and_writes_files_that_other_commands_take(planned, tmp_path):
    before = (tmp_path / "plan.json").read_bytes()
    done = run("whatif", *planned, "--fail", "link:b-c", "--json", "--out", tmp_path)
    assert {each["name"]: each["outcome"] for each in json.loads(done.stdout)["chains"]} == {
        "web": "lost",
        "=1+1": "unaffected",
    }
    assert (done.returncode, done.stdout) == (3, (tmp_path / "whatif.json").read_text())
    assert (tmp_path / "plan.json").read_bytes() == before
    with (tmp_path / "whatif-chains.csv").open(newline="") as rows:
        assert [(row["name"], row["outcome"]) for row in csv.DictReader(rows)] == [
            ("web", "lost"),
            ("'=1+1", "unaffected"),
        ]
    after = tmp_path / "whatif-scenario.json", tmp_path / "whatif-plan.json"
    assert json.loads(run("verify", *after, "--json").stdout)["sound"]
    again = run("whatif", after[0], "--plan", after[1], "--no-simulate", "--out", tmp_path)
    assert (again.returncode, "would be overwritten" in again.stderr) == (2, True)


def test_exit_statuses(planned):
    assert run("whatif", *planned, "--fail", "device:server-a-1", "--buy", "--no-simulate").returncode == 0
    assert run("n-1", *planned).returncode == 3
    bad = run("whatif", *planned, "--fail", "device:sever-a-1")
    assert (bad.returncode, bad.stdout, "did you mean 'server-a-1'" in bad.stderr) == (2, "", True)


def test_options_become_the_keys_of_a_file():
    add = ["device:big box@St. Louis=2", "link:{between: [a, b], capacity: 1Gbps}"]
    assert changes_in(["site:a"], ["1.5", "x=y*=+3%"], add, [], ["chain:a:b.c:traffic.burst=4"]) == [
        {"add": {"devices": {"name": "big box", "site": "St. Louis", "count": "2"}}},
        {"add": {"links": {"between": ["a", "b"], "capacity": "1Gbps"}}},
        {"set": {"chain:a:b.c": {"traffic": {"burst": "4"}}}},
        {"scale": {"*": "1.5"}},
        {"scale": {"x=y*": "+3%"}},
        {"remove": [], "fail": ["site:a"]},
    ]
    assert forecast_in(None, None, None, "1.5,3", "6")["periods"] == [{"growth": "50.0%"}, {"growth": "100.0%"}]


@pytest.mark.parametrize(("add", "setting"), [(["server"], []), (["link:a@b"], []), (["chain:{"], []), ([], ["web=1"])])
def test_an_option_that_is_not_understood_says_how_to_write_it(add, setting):
    with pytest.raises(nfweave.InputError, match="fix: write"):
        changes_in([], [], add, [], setting)


def test_one_forecast_is_needed():
    for given in ((None, None, None, None, None), (None, "3%", None, "1,2", None)):
        with pytest.raises(nfweave.InputError, match="one forecast"):
            forecast_in(*given)
