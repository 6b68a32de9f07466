"""The manual's examples run, its commands exist, and its links lead somewhere."""

import re
import shlex
import subprocess

import pytest
from typer.main import get_command

import nfweave
from nfweave.cli import app
from tests.builders import solve
from tests.manual import DOCS, PAGES, ROOT, example, examples
from tests.nfweave.test_cli import run
from tools.reference import generated

SCENARIOS = [
    pytest.param(page, text, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, text in enumerate(examples(page, "yaml"))
    if not text.startswith(("# study", "# changes", "# forecast", "# wiring", "# chain:"))
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in re.findall(r"(?m)^#+ (.+)", prose)]


def links(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def unknown_word(words, command):
    """The first subcommand or option that the command line does not have."""
    for word in words:
        below = getattr(command, "commands", {})
        if word in below:
            command = below[word]
        elif word.startswith("--"):
            if not any(word in each.opts + each.secondary_opts for each in command.params) and word != "--help":
                return word
        elif below and not command.params:
            return word
    return None


@pytest.mark.parametrize(("page", "text"), SCENARIOS)
def test_each_scenario_plans_whole(write, page, text):
    for name in re.findall(r"program: ([\w.]+)", text):
        write(name, example(page, "p4", f"// {name}\n"))
    assert solve(write("example.yaml", text)).complete


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example("guides/planner.md", "python"), {})
    assert (tmp_path / "out/report.html").exists()


@each_page
def test_links_lead_to_files_and_to_one_heading_each(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchors(path).count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {path for path, _ in links(PAGES[0])} == set()


def test_the_pages_that_the_code_names_exist():
    search = ["git", "grep", "-hoE", r"docs/[a-z0-9/-]+\.md"]
    named = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split()
    assert {name for name in named if not (ROOT / name).exists()} == set()


def test_the_commands_and_options_that_pages_name_exist():
    root = get_command(app)
    written = r"(?m)(?:`|^    (?:\$ )?|\$\(|bin/)nfweave ([^`#|()\n]+)"
    for page in set(PAGES) - set(generated()):
        shell = "".join(f"    {line}\n" for each in examples(page, "sh") for line in each.splitlines())
        for line in re.findall(written, (page.read_text() + shell).replace("\\\n", "")):
            words = line.partition(" -- ")[0].split()
            assert words[0] in [*root.commands, "--help"], f"{page.name}: {line}"
            assert unknown_word(words, root) is None, f"{page.name}: {line}"


def test_the_generated_references_are_current():
    assert [path.name for path, text in generated().items() if path.read_text() != text] == [], "run make reference"


@pytest.mark.alone
@pytest.mark.slow
def test_the_planners_commands_print_what_the_guide_says(write, tmp_path):
    guide = (DOCS / "guides/planner.md").read_text()
    write("backbone.yaml", example("guides/planner.md", "yaml"))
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
    changes, forecast = (write(f"{n}.yaml", text) for n, text in enumerate(examples("reference/studies.md", "yaml")))
    result = nfweave.plan("example:starter", simulate=False)
    assert len(nfweave.whatif(result, changes, simulate=False).answer.changes) == 4
    assert nfweave.purchase(result, forecast, time_limit=0.5).answer.periods[-1].name == "winter"
