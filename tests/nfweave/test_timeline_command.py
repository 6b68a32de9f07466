"""The `timeline` command, its files, and its manual."""

import csv
import json
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import nfweave
from nfweave.api.timeline import timeline
from nfweave.cli import app
from nfweave.models.history import History, Summary
from tests.builders import chain, line

MANUAL = (Path(__file__).parents[2] / "docs/reference/timelines.md").read_text()
NAME = "=<b>&web"


def run(*arguments):
    return CliRunner().invoke(app, ["timeline", *map(str, arguments)], catch_exceptions=False)


def test_it_writes_json_tables_snapshots_and_a_report(write, tmp_path):
    events = {"at": "1min", "fail": "link:a-b", "for": "30s"}
    path = write(
        "s.json", json.dumps(line(chain(NAME), timeline={"events": events, "snapshots": "30s", "interval": "1min"}))
    )
    done = run(path, "--duration", "2min", "--seed", 7, "--solver", "hyper", "--json", "--out", tmp_path / "out")
    history = History.model_validate_json(done.stdout)
    assert (done.exit_code, history.seed, history.solver, history.duration_s) == (3, 7, "hyper", 120)
    with (tmp_path / "out/timeline-requests.csv").open() as file:
        assert [(row["name"], row["violation_s"]) for row in csv.DictReader(file)] == [(f"'{NAME}", "35.0")]
    plan = nfweave.Plan.model_validate_json((tmp_path / "out/timeline-plan-30s.json").read_text())
    assert nfweave.verify(tmp_path / "out/timeline-scenario-30s.json", plan) == []
    report = (tmp_path / "out/timeline.html").read_text()
    assert 'id="chart-violations"' in report
    assert NAME not in report


def test_a_scenario_in_which_nothing_happens_ends_well(write):
    done = run(write("s.json", json.dumps(line())), "--no-queueing", "--no-simulate")
    assert (done.exit_code, "every SLA held" in done.stdout, "Queueing is left out" in done.stdout) == (0, True, True)


@pytest.mark.parametrize(
    ("options", "settings", "words"),
    [
        ({"duration": "5"}, {}, "no unit"),
        ({"duration": 0}, {}, "zero"),
        ({"seed": -1}, {}, "out of range"),
        ({"solver": "exact"}, {}, "only whole scenarios"),
        ({}, {"interval": "1s"}, "10,000 intervals"),
        ({}, {"warm_up": "2d"}, "whole duration"),
        ({}, {"window": "1h"}, "shorten timeline.window"),
    ],
)
def test_bad_options_are_explained(options, settings, words):
    with pytest.raises(nfweave.InputError, match=words):
        timeline(line(chain(), timeline=settings), **options)


@pytest.mark.parametrize("text", re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL), ids=lambda text: text.split()[1])
def test_the_manuals_scenarios_run(text):
    study = timeline(yaml.safe_load(text), simulate=False)
    assert study.answer.summary.moves > 0
    assert len(study.tables["intervals"]) == len(study.answer.intervals)


def test_the_example_shows_every_policy():
    history = timeline("example:busy-day", simulate=False).answer
    assert {"migrate", "failover", "reroute", "swap", "scale_out", "scale_in"} <= {
        each.cause for each in history.events
    }
    assert history.ledger_empty


def test_the_manual_names_every_figure_of_the_summary():
    assert [key for key in Summary.model_fields if f"`{key}`" not in MANUAL] == []
