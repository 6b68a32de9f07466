import csv
import json
import sys
from types import SimpleNamespace

import pytest

import nfweave
from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Mark, Panel
from nfweave.lab.doctor import Lack
from nfweave.scenarios.experiments import experiment as doing
from nfweave.scenarios.experiments import folder, papers
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment
from nfweave.scenarios.experiments.listing import Entry, Paper
from nfweave.scenarios.experiments.run import point

PANELS = (
    Panel(name="rate", title="Rate", x=Axis("Functions", "count"), y=Axis("Rate", "bps")),
    Panel(name="size", title="Size", x=Axis("", "text"), y=Axis("Tables", "count", log=True)),
)
POINTS = (
    point("rate", "=ours", "simulated", 1, [9e9, 11e9], (1, 2)),
    point("rate", "=ours", "simulated", 2, 5e9),
    point("rate", "theirs", "from the paper", 1, 8e9),
    point("size", "ours", "RTL", "<b>NAT</b>", 40),
    point("size", "ours", "RTL", "Firewall", 0),
    point("size", "theirs", "from the paper", "<b>NAT</b>", 4000),
)


def claim(relation, stated, ours=lambda data: data.y("rate", "=ours", 1)):
    return Claim("One function's rate", "VII", relation, stated, "bps", ours, "Another machine.")


@pytest.fixture
def demo(monkeypatch):
    """A paper whose experiments the test sets."""
    module = SimpleNamespace()
    paper = Paper("Demo", "A paper", [Entry(f"demo-{n}", n, n, f"all:{n}", ("node",) * (n == "b")) for n in "ab"], {})
    monkeypatch.setitem(sys.modules, "nfweave.scenarios.experiments.demo.all", module)
    monkeypatch.setattr(folder, "PAPERS", [paper])
    monkeypatch.setattr(doing, "_examined", lambda: {"node": [Lack("meson is missing", "install it")]})
    for entry in paper.entries:
        monkeypatch.setitem(papers.EVERY, entry.name, (paper, entry))
    findings = *POINTS, Mark(panel="rate", x=1.5, label="here"), "A note."
    module.a = module.b = Experiment("Made up.", PANELS, lambda run: findings, [claim("about", 8e9)])
    return module


@pytest.mark.parametrize(
    ("relation", "stated", "shown"),
    [
        ("about", 9e9, "holds"),
        ("about", 8e9, "differs: 1.25 times theirs"),
        ("at least", 10e9, "holds"),
        ("at least", 20e9, "differs: 0.5 times theirs"),
        ("at most", 11e9, "holds"),
        ("at most", 5e9, "differs: 2 times theirs"),
    ],
)
def test_a_verdict_comes_from_the_points(relation, stated, shown):
    verdict = claim(relation, stated).judged(POINTS)
    assert (verdict.outcome_shown, verdict.ours, verdict.sources) == (shown, 10e9, ["simulated"])
    assert bool(verdict.why) == (shown != "holds")


def test_a_claim_without_its_point_is_not_tested_and_none_can_read_the_papers():
    assert claim("about", 1, None).judged(POINTS).outcome == "cannot be tested here"
    assert claim("about", 1, lambda data: data.y("rate", "=ours", 3)).judged(POINTS).outcome == "cannot be tested here"
    with pytest.raises(KeyError):
        claim("about", 8e9, lambda data: data.y("rate", "theirs", 1)).judged(POINTS)


def test_a_run_writes_its_files_and_the_index_gathers_the_folder(demo, tmp_path):
    (found,) = nfweave.experiment("Demo-A", out=tmp_path, seed=7)
    assert (found.error, found.notes, found.seed) == (None, ["A note."], 7)
    rows = list(csv.DictReader((tmp_path / "demo-a.csv").read_text().splitlines()))
    assert [rows[0][key] for key in ("series", "source", "y", "seeds")] == [
        "'=ours",
        "simulated",
        "10000000000.0",
        "1; 2",
    ]
    assert (tmp_path / "demo-a.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "demo-a.pdf").read_bytes().startswith(b"%PDF")
    assert {"nfweave", "python"} <= json.loads((tmp_path / "demo-a.json").read_text())["versions"].keys()

    (lacking,) = nfweave.experiment("demo-b", out=tmp_path)
    assert lacking.error == "meson is missing (install it)"
    assert [verdict.outcome for verdict in lacking.verdicts] == ["cannot be tested here"]
    index = (tmp_path / "index.html").read_text()
    assert "differs: 1.25 times theirs" in index
    assert "Not run: meson is missing" in index

    before = {path.name: path.read_bytes() for path in tmp_path.glob("demo-a.*")}
    demo.a = Experiment("Broken.", PANELS, lambda run: [1 / 0])
    assert nfweave.experiment("demo-a", out=tmp_path)[0].error.startswith("ZeroDivisionError")
    assert {path.name: path.read_bytes() for path in tmp_path.glob("demo-a.*")} == before


def test_bad_input_is_refused_before_anything_runs(demo, tmp_path):
    with pytest.raises(nfweave.InputError, match="did you mean 'demo-a'"):
        nfweave.experiment("demo-aa")
    with pytest.raises(nfweave.InputError, match="only with a placement figure"):
        nfweave.experiment("demo-a", solvers=["hyper"])
    with pytest.raises(nfweave.InputError, match="not a seed"):
        nfweave.experiment("demo-a", seed=-1)
    (tmp_path / "demo-a.json").write_text("mine")
    with pytest.raises(nfweave.InputError, match="not an experiment's result"):
        nfweave.experiment("demo-a", out=tmp_path)
    assert (tmp_path / "demo-a.json").read_text() == "mine"


def test_every_listed_experiment_is_defined():
    names = [entry.name for paper in papers.PAPERS for entry in paper.entries]
    assert [each["name"] for each in nfweave.experiments()] == names
    for paper, entry in papers.EVERY.values():
        experiment = doing.defined(paper, entry)
        assert entry.name.startswith(f"{paper.name.lower()}-")
        assert experiment.method
        assert len({panel.name for panel in experiment.panels}) == len(experiment.panels) > 0
        assert all(each.why for each in experiment.claims)
