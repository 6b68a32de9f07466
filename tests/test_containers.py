"""What the container files promise, as far as it shows without a Docker engine."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]


@pytest.mark.parametrize("name", SERVICES)
def test_each_container_is_confined_checked_and_given_no_default_password(name):
    service = SERVICES[name]
    user = re.search(r"^USER (.+)", DOCKERFILE, re.MULTILINE)[1] if "build" in service else service["user"]
    assert user.partition(":")[0] not in ("0", "root")
    assert service["cap_drop"] == ["ALL"]
    assert "HEALTHCHECK" in DOCKERFILE if "build" in service else service["healthcheck"]["test"]
    assert all(each.startswith("127.0.0.1:") for each in service.get("ports", ()))
    passwords = [value for key, value in service.get("environment", {}).items() if "PASSWORD" in key]
    assert passwords or name == "prometheus"
    assert all(re.fullmatch(r"\$\{\w+:\?.+\}", each) for each in passwords)


def seen_by(name, path):
    """The file that a container finds at a path."""
    mounts = (each.removesuffix(":ro").rpartition(":") for each in SERVICES[name]["volumes"])
    return next(Path(source, Path(path).relative_to(at)) for source, _, at in mounts if Path(path).is_relative_to(at))


def test_the_files_agree_on_names_ports_and_paths():
    def read(name, path):
        return yaml.safe_load((ROOT / seen_by(name, path)).read_text())

    (job,) = read("prometheus", "/etc/prometheus/prometheus.yml")["scrape_configs"]
    (source,) = read("grafana", "/etc/grafana/provisioning/datasources/prometheus.yml")["datasources"]
    for address in (*job["static_configs"][0]["targets"], source["url"].removeprefix("http://")):
        name, _, port = address.partition(":")
        assert SERVICES[name]["ports"][0].endswith(f":{port}")
    written = SERVICES["metrics-token"]["command"][0].rpartition("> ")[2]
    assert seen_by("metrics-token", written) == seen_by("prometheus", job["authorization"]["credentials_file"])
    (provider,) = read("grafana", "/etc/grafana/provisioning/dashboards/nfweave.yml")["providers"]
    home = Path(SERVICES["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (str(home.parent), read("grafana", home)["uid"]) == (provider["options"]["path"], "nfweave")


def test_the_build_leaves_out_secrets_and_the_links_that_make_leaves():
    ignored = (ROOT / ".dockerignore").read_text().splitlines()
    links = [str(each.relative_to(ROOT)) for each in (ROOT / "nfweave").iterdir() if each.is_symlink()]
    assert {".env", ".venv", *links} <= set(ignored)
