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


def install(package, folder):
    call(UV, "venv", "--python", sys.executable, folder / "env")
    call(UV, "pip", "install", "--python", folder / "env", "--constraint", ROOT / "constraints.txt", package)
    return folder / "env/bin/nfweave"


def contents(command):
    """The package's files, each with its hash."""
    (record,) = command.parents[1].glob("lib/*/site-packages/nfweave-*.dist-info/RECORD")
    return {line for line in record.read_text().splitlines() if line.startswith("nfweave/")}


@pytest.fixture(scope="module")
def installed(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call(UV, "build", "--wheel", "--out-dir", folder, repository)
    (wheel,) = folder.glob("*.whl")
    return install(wheel, folder)


def test_the_wheel_has_every_file_of_the_packages_folders(installed, repository):
    folders = [each.name for each in (installed.parents[1].glob("lib/*/site-packages/nfweave/*/"))]
    tracked = call("git", "ls-files", "--", *folders, cwd=repository).splitlines()
    shipped = {line.partition(",")[0].removeprefix("nfweave/") for line in contents(installed)}
    assert len(tracked) > 500
    for_compose = "dashboards/grafana/", "dashboards/prometheus"
    assert [each for each in tracked if each not in shipped and not each.startswith(for_compose)] == []


def test_a_git_address_installs_the_same_files_as_the_wheel(installed, repository, tmp_path):
    from_git = install(f"nfweave @ git+{repository.as_uri()}", tmp_path)
    assert any(line.startswith("nfweave/solvers/") for line in contents(installed))
    assert contents(from_git) == contents(installed)
    call(from_git, "check", "example:regional-isp", cwd=tmp_path)


@pytest.mark.slow
def test_an_installed_copy_plans_an_example_and_writes_the_report(installed, tmp_path):
    summary = call(installed, "plan", "example:regional-isp", "--out", "out", cwd=tmp_path)
    assert "9 of 9 chains accepted; verified and simulated" in summary
    assert "home-Grenoble" in (tmp_path / "out/report.html").read_text()


@pytest.mark.slow
def test_an_installed_copy_builds_the_node_with_one_command(installed, tmp_path):
    assert Path(call(installed, "node", "build", cwd=tmp_path).strip()).is_relative_to(installed.parents[1])
    call(installed, "conformance", "--on", "server", "--function", "nat", cwd=tmp_path)


@pytest.mark.slow
def test_an_installed_copy_builds_the_virtual_board_as_it_is_needed(installed, tmp_path):
    said = call(installed, "conformance", "--on", "fpga", "--function", "rate_limiter", cwd=tmp_path)
    assert " 0 failed" in said
    assert not said.startswith("fpga: 0 passed")
