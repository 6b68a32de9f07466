"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from tests.builders import solve

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in pages
        for number, text in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
    ]


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_scenario_plans_whole(write, text):
    assert solve(write("example.yaml", text)).complete


@pytest.mark.parametrize("text", blocks("python", [ROOT / "docs/usage.md"]))
def test_the_python_example_runs(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(text, {})
    assert (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, _, heading in (link.partition("#") for link in re.findall(r"\]\(([^)]+)\)", page.read_text())):
        headings = re.findall(r"^#+ (.+)", (page.parent / path if path else page).read_text(), re.MULTILINE)
        assert not heading or heading in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
