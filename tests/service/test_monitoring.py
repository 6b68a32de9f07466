"""A real Prometheus scrapes a real service, with the configuration, token and queries that are shipped."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress

import httpx
import pytest
import yaml

from tests.nfweave.test_cli import COMMAND, run
from tests.service.replicas import Replica, free_port
from tests.service.running import eventually
from tests.service.test_metrics import CHAIN, SCENARIO
from tests.test_containers import DOCKERFILE, ROOT, SERVICES

SHIPPED = ROOT / "dashboards/prometheus"
DASHBOARD = json.loads((ROOT / "dashboards/grafana/dashboards/nfweave.json").read_text())
QUERIES = [
    pytest.param(target, id=f"{panel['title']} {target['refId']}")
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", ())
]
PROGRAMS = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], env=PROGRAMS, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("monitoring")


@pytest.fixture(scope="module")
def service(folder):
    """With one chain that was admitted, and one that was refused."""
    with Replica(folder, yaml.safe_load(SCENARIO), str(folder / "db"), "--no-simulate") as service:
        assert service.http.post("/v1/chains", json=CHAIN).status_code == 202
        assert service.http.post("/v1/chains", json=CHAIN).status_code == 409
        service.settled()
        yield service


@pytest.fixture(scope="module")
def query(folder, service):
    job = SERVICES["metrics-token"]
    issue = [*job["entrypoint"], job["command"][0].replace("/run/nfweave", str(folder))]
    subprocess.run(issue, env=PROGRAMS | {"NFWEAVE_DB": str(folder / "db")}, check=True)
    shutil.copy(SHIPPED / "alerts.yml", folder)
    config = (SHIPPED / "prometheus.yml").read_text().replace("15s", "250ms").replace("/run/nfweave", str(folder))
    (folder / "prometheus.yml").write_text(config.replace("nfweave:8000", f"127.0.0.1:{service.port}"))
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        f"--web.listen-address={address}",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
    ]
    with (
        subprocess.Popen(command, cwd=folder, env=PROGRAMS) as server,
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as http,
    ):

        def ask(expression):
            return http.get("query", params={"query": expression}).raise_for_status().json()["data"]["result"]

        def has_rates():
            assert server.poll() is None
            with suppress(httpx.HTTPError):
                return ask("rate(nfweave_http_request_duration_seconds_count[1m]) > 0")

        try:
            eventually(has_rates, 60)
            yield ask
        finally:
            server.terminate()


@pytest.mark.parametrize("target", QUERIES)
def test_each_query_of_the_dashboard_gets_data_with_the_labels_of_its_legend(query, target):
    expression = target["expr"].replace("$job", "nfweave").replace("$__rate_interval", "1m")
    found = eventually(lambda: [each for each in query(expression) if each["value"][1] != "NaN"], 10)
    assert all(set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= each["metric"].keys() for each in found)


def test_prometheus_has_what_happened(query):
    for expression, value in {
        'nfweave_admissions_total{action="create", outcome="admitted"}': "1",
        'nfweave_admissions_total{action="create", outcome="refused"}': "1",
        'nfweave_http_requests_total{method="POST", route="/v1/chains", status="409"}': "1",
        'nfweave_chains{state="active"}': "1",
        'nfweave_link_reserved_ratio{towards="office"}': "0.1",
        "nfweave_lease_held": "1",
    }.items():
        assert [each["value"][1] for each in query(f"last_over_time({expression}[1m])")] == [value], expression


def test_the_alerts_and_the_dashboards_variables_name_metrics_that_exist(query):
    text = (SHIPPED / "alerts.yml").read_text() + json.dumps(DASHBOARD["templating"])
    assert [name for name in set(re.findall(r"nfweave_\w+", text)) if not query(f"last_over_time({name}[1m])")] == []


def test_each_alert_fires_when_it_should_and_not_before():
    cases = ROOT / "tests/service/alerts_test.yml"
    promtool("check", "rules", SHIPPED / "alerts.yml")
    promtool("test", "rules", cases)
    assert all(name in cases.read_text() for name in re.findall(r"alert: (\w+)", (SHIPPED / "alerts.yml").read_text()))


def test_only_an_operator_reads_the_metrics_and_they_keep_to_the_conventions(service, folder):
    tenant = run("token", "--tenant", "acme", "--db", folder / "db", check=True).stdout.strip()
    for authorization, status in (("", 401), (f"Bearer {tenant}", 403)):
        assert service.http.get("/metrics", headers={"Authorization": authorization}).status_code == status
    promtool("check", "metrics", input=service.http.get("/metrics").raise_for_status().text)


def test_the_images_health_check_tells_a_service_from_none(service):
    check = re.search(r"HEALTHCHECK.*?CMD (\[.*?\])\n", DOCKERFILE, re.DOTALL)[1]
    for port, status in ((service.port, 0), (free_port(), 1)):
        command = json.loads(check.replace(":8000", f":{port}"))
        assert subprocess.run(command, env=PROGRAMS, capture_output=True).returncode == status
