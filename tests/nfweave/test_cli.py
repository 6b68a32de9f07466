import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import jsonschema
import pytest

from nfweave.scenarios.examples import example_names
from tests.builders import chain, line

COMMAND = Path(sys.executable).with_name("nfweave")


def run(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def test_plan_prints_one_json_document_that_fits_the_schema_and_writes_the_same(tmp_path):
    done = run("plan", "example:regional-isp", "--json", "--out", tmp_path / "new" / "folder", "--time-limit", "1s")
    plan = json.loads(done.stdout)
    assert (done.returncode, done.stdout) == (0, (tmp_path / "new/folder/plan.json").read_text())
    jsonschema.validate(plan, json.loads(run("schema", "plan").stdout))
    assert all(entry["simulated"]["p99_us"] <= entry["latency_us"] for entry in plan["chains"])
    assert sorted(path.name for path in (tmp_path / "new/folder").iterdir()) == ["plan.json", "report.html"]


def test_a_refusal_exits_3_and_names_are_not_markup(write):
    path = write("s.json", json.dumps(line(chain("[bold]ok[/]"), chain("[/late]", max_latency="1us"))))
    done = run("plan", path, "--no-simulate")
    assert done.returncode == 3
    for words in ("1 of 2 chains accepted; verified, not simulated", "[bold]ok[/]", "Refused [/late]: Its max_latency"):
        assert words in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan", "bad.yaml", "--json"], "bad.yaml:2: sede: unknown key 'sede'\n  fix: did you mean 'seed'?"),
        (["check", "bda.yaml"], "did you mean 'bad.yaml'"),
        (["check", "."], "cannot be read"),
        (["plan", "example:startr"], "did you mean 'starter'"),
        (["plan", "example:starter", "--time-limit", "10"], "has no unit"),
        (["plan", "example:starter", "--solver", "jiont"], "did you mean 'joint'"),
        (["plan", "example:starter", "--out", "bad.yaml"], "cannot be written"),
        (["topology", "bad.yaml"], "not a known kind of network"),
        (["init", "bad.yaml"], "exists already"),
    ],
)
def test_bad_input_exits_2_with_a_message_and_no_traceback(write, arguments, words):
    path = write("bad.yaml", "name: x\nsede: 1\n")
    done = run(*arguments, cwd=path.parent)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
    assert words in done.stderr
    assert path.read_text() == "name: x\nsede: 1\n"


@pytest.mark.parametrize("example", example_names())
@pytest.mark.slow
def test_init_writes_each_example_with_all_that_it_needs(tmp_path, example):
    assert run("init", "study", "--example", example, cwd=tmp_path).returncode == 0
    assert json.loads(run("check", "study/scenario.yaml", "--json", cwd=tmp_path).stdout)["name"] == example
    assert example in " ".join(run("init", "--help").stdout.split()).replace("- ", "-")


def test_topology_counts_a_named_network():
    facts = json.loads(run("topology", "sndlib/germany50", "--json").stdout)
    assert (facts["sites"], facts["links"], facts["demands"]) == (50, 88, 662)


def test_the_catalogue_shows_figures_with_their_sources():
    assert "11,328 luts [4]" in run("catalogue").stdout
    assert len(json.loads(run("catalogue", "--json").stdout)["functions"]) == 13


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", COMMAND, "--help"], capture_output=True, text=True)
    imported = {entry.rsplit("|", 1)[-1].strip().split(".")[0] for entry in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "rich", "numba", "yaml"}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_an_interrupted_run_leaves_earlier_output_whole(tmp_path, write, how):
    run("plan", "example:starter", "--out", tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    slow = write("slow.json", json.dumps(line(chain(rate="7Gbps"), simulation={"duration": "1000s"})))
    # A shell's background jobs ignore SIGINT, and their children would too.
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [COMMAND, "plan", slow, "--out", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible) as process:
        next(entry for entry in process.stderr if "Simulating" in entry)
        process.send_signal(how)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode in (130, -signal.SIGKILL)
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before != {}
