import copy
import json
from importlib.resources import files

import pytest
import yaml
from typer.testing import CliRunner

from nfweave.cli import app
from nfweave.fpga.cores import CORES, core_class
from nfweave.fpga.cores.base import Shape
from nfweave.fpga.cores.rules import MAX_RULES
from nfweave.fpga.cores.table import promised
from nfweave.fpga.synthesis.resources import resources
from nfweave.fpga.synthesis.routing import route
from nfweave.fpga.synthesis.yosys import Design
from nfweave.models.catalogue import catalogue
from nfweave.models.errors import InputError
from nfweave.models.synthesis import Speed, figures_of


def synth(*arguments):
    return CliRunner().invoke(app, ["fpga", "synth", *map(str, arguments)], catch_exceptions=False).stdout


def test_flip_flops_and_block_ram_are_counted(tmp_path):
    delay = resources(Design("nf_delay", {"BITS": 10, "CYCLES": 2}), tmp_path)
    memory = resources(Design("nf_ram", {"BITS": 36, "DEPTH": 2048, "FORWARD": 0}), tmp_path)
    assert (delay.flip_flops, delay.ram_kbits, memory.ram_kbits) == (20, 0, 72)


@pytest.mark.slow
def test_a_module_is_routed(tmp_path):
    routed = route(Design("nf_skid", {"BITS": 8}), tmp_path)
    assert 100 < routed.mhz < 1000
    assert routed.flip_flops > 16
    assert 0 < max(routed.slowest.values()) < 10


def test_the_rates_cover_every_size_of_frame():
    speed = Speed(width=512, tool="", latency={64: 49, 1500: 51}, interval={64: 2, 594: 10, 1500: 24}, own_latency=9)
    assert figures_of(speed) == {"latency": "204ns", "throughput": "118Gbps", "packet_rate": "125Mpps"}


def test_a_report_gains_what_is_found_and_keeps_the_rest(tmp_path):
    out = tmp_path / "report.yaml"
    before = yaml.safe_load(files("nfweave.models").joinpath("synthesised.yaml").read_text())
    del (spoilt := copy.deepcopy(before))["modules"]["rate_limiter"]["speed"]
    out.write_text(yaml.safe_dump(spoilt))
    printed = json.loads(synth("rate_limiter", "--only", "speed", "--out", out, "--json"))
    assert list(printed["modules"]) == ["rate_limiter"]
    after = yaml.safe_load(out.read_text())
    for report in (before, after):
        del report["modules"]["rate_limiter"]["speed"]["tool"]
    assert after == before, "run make synthesis"


def test_a_wrong_name_or_file_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="did you mean 'firewall'"):
        synth("nat", "firewal")
    (other := tmp_path / "scenario.yaml").write_text("name: mine\n")
    with pytest.raises(InputError, match="not overwritten"):
        synth("nat", "--out", other)
    assert other.read_text() == "name: mine\n"


def test_the_catalogue_offers_each_core_within_its_limits():
    offered = {name: each.fpga for name, each in catalogue().functions.items() if each.fpga}
    assert offered.keys() == CORES.keys()
    for name, profile in offered.items():
        assert profile.max_chains <= Shape().chains
        assert profile.max_flows == (promised(Shape().depth) if core_class(name).has_flows else None), name
    assert offered["firewall"].max_rules == MAX_RULES
    sources = {each.source for each in catalogue().figures if each.kind == "fpga" and not each.papers}
    assert sources == {"cycles", "synthesised", "design", "assumed-board", "assumed-ports", "assumed-stock"}
