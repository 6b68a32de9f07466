"""The package as users get it, away from this checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def call(*arguments, **options):
    return subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    copy = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    call("git", "init", cwd=copy)
    call("git", "add", ".", cwd=copy)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=copy)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_plans_an_example_and_writes_the_report(repository, tmp_path, source):
    package = f"nfweave @ git+{repository.as_uri()}"
    if source == "wheel":
        call(UV, "build", "--wheel", "--out-dir", tmp_path, repository)
        (package,) = tmp_path.glob("*.whl")
    call(UV, "venv", "--python", sys.executable, tmp_path / "env")
    call(UV, "pip", "install", "--python", tmp_path / "env", "--constraint", ROOT / "constraints.txt", package)
    summary = call(tmp_path / "env/bin/nfweave", "plan", "example:regional-isp", "--out", "out", cwd=tmp_path)
    assert "9 of 9 chains accepted; verified and simulated" in summary
    assert "home-Grenoble" in (tmp_path / "out/report.html").read_text()
