"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import nfweave
from tests.builders import solve
from tests.nfweave.test_cli import run
from tools.reference import generated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in pages
        for number, text in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    ]


SCENARIOS = [
    each for each in blocks("yaml") if not each.values[0].startswith(("# study", "# changes", "# forecast", "# wiring"))
]


@pytest.mark.parametrize("text", SCENARIOS)
def test_each_scenario_plans_whole(write, text):
    for name in re.findall(r"program: ([\w.]+)", text):
        write(name, next(each.values[0] for each in blocks("p4") if each.values[0].startswith(f"// {name}\n")))
    assert solve(write("example.yaml", text)).complete


@pytest.mark.parametrize("text", blocks("python", [ROOT / "docs/usage.md"]))
def test_the_python_example_runs(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(text, {})
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, _, heading in (link.partition("#") for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text())):
        headings = re.findall(r"^#+ (.+)", (page.parent / path if path else page).read_text(), re.MULTILINE)
        assert not heading or heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_generated_references_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "run make reference"


@pytest.mark.alone
def test_the_guides_commands_print_what_it_says(write, tmp_path):
    guide = (ROOT / "docs/guide.md").read_text()
    write("backbone.yaml", re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    steps = re.findall(r"```sh\n(.*?)```\n```text\n(.*?)```", guide, re.DOTALL)
    assert len(steps) == guide.count("```sh")
    for commands, quoted in steps:
        printed = []
        for command in commands.replace("\\\n", "").splitlines():
            done = run(*shlex.split(command)[1:], cwd=tmp_path)
            assert done.returncode in (0, 3), done.stderr
            printed += done.stdout.splitlines()
        assert [line for line in printed if line in quoted.splitlines()] == quoted.splitlines()


def test_the_files_in_the_studies_page_are_understood(write):
    changes, forecast = (
        write(f"{n}.yaml", each.values[0]) for n, each in enumerate(blocks("yaml", [ROOT / "docs/studies.md"]))
    )
    result = nfweave.plan("example:starter", simulate=False)
    assert len(nfweave.whatif(result, changes, simulate=False).answer.changes) == 4
    assert nfweave.purchase(result, forecast, time_limit=0.5).answer.periods[-1].name == "winter"
