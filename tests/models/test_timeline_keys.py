"""The `workload` and `timeline` sections, with their traces and matrices."""

import json
import pickle
from dataclasses import replace
from datetime import datetime, time

import openpyxl
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import nfweave
from nfweave.models import units
from nfweave.models.units import GBPS, HOUR, MINUTE, SECOND
from nfweave.models.written import written
from tests.builders import chain, line, solve

DRAWN = {"arrivals": "400/h", "functions": ["f", "g"], "rate": "1Gbps"}
TRACE = {"file": "trace.csv", "functions": ["f"]}


@pytest.fixture
def load(write):
    return lambda **keys: nfweave.load(write("s.yaml", yaml.safe_dump(line(chain(), **keys))))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("1.5 h", 5400), ("1h30min", 5400), ("08:30", 30_600), ("26:00:01.5", 93_601.5), ("2 days", 172_800)],
)
def test_times_on_a_timeline(text, seconds):
    assert units.SPAN.parse(text) == seconds * SECOND


@given(st.integers(0, units.SPAN.most), st.floats(1e-6, 1e9))
def test_times_and_frequencies_read_back_exactly(span, frequency):
    assert units.SPAN.parse(units.SPAN.write(span)) == span
    assert units.parse_frequency(units.write_frequency(frequency)) == frequency


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"workload": DRAWN | {"lifetme": "1h"}}, "did you mean 'lifetime'"),
        ({"workload": DRAWN | {"arrivals": 400}}, "400/h"),
        ({"workload": DRAWN | {"gap": "1s"}}, "one of arrivals and gap"),
        ({"workload": DRAWN | {"rate": ["1Gbps", "2Gbps"]}}, "uniform"),
        ({"workload": DRAWN | {"rate": {"uniform": ["2Gbps", "1Gbps"]}}}, "backwards"),
        ({"workload": DRAWN | {"lifetime": {"exponential": 30}}}, "no unit"),
        ({"workload": DRAWN | {"lifetime": {"exponential": "1h", "sigma": 2}}}, "only to lognormal"),
        ({"workload": DRAWN | {"length": 3}}, "only 2 functions"),
        ({"workload": DRAWN | {"sources": ["a", "z"]}}, "unknown site 'z'"),
        ({"workload": DRAWN | {"functions": "firewal"}}, "did you mean 'firewall'"),
        ({"workload": DRAWN | {"min_availability": 0.99}}, "each device must state"),
        ({"workload": [DRAWN, DRAWN]}, "used twice"),
        ({"workload": {"requests": [{"at": "1s", "chain": chain(to="z")}]}}, "unknown site 'z'"),
        ({"timeline": {"duration": "10m"}}, "not a unit of time"),
        ({"timeline": {"scaling": "maybe"}}, "not allowed"),
        ({"timeline": {"events": {"at": "1h", "fail": "server-a-1"}}}, "device:"),
        ({"timeline": {"events": {"at": "1h", "fail": "device:server-a-5"}}}, "unknown device"),
        ({"timeline": {"events": {"at": "1h", "repair": "link:a-b"}}}, "no earlier event"),
        ({"timeline": {"failures": {"of": "link:*", "mttr": "1h"}}}, "add mtbf"),
        ({"timeline": {"load": {"chains": "wbe", "daily": [1, 2]}}}, "did you mean 'web'"),
        ({"timeline": {"load": {"daily": {"0h": 1, "24h": 1}}}}, "before 24h"),
        ({"timeline": {"load": {"steps": {"1h": 1, "60min": 2}}}}, "given twice"),
        ({"timeline": {"load": {"matrices": "none-*.csv"}}}, "no file matches"),
    ],
)
def test_a_fault_has_its_line_and_its_fix(load, keys, words):
    with pytest.raises(nfweave.InputError, match=words) as caught:
        load(**keys)
    fault = caught.value.faults[0]
    assert fault.file.endswith("s.yaml")
    assert fault.line
    assert fault.fix


@pytest.mark.parametrize(
    "text",
    [
        "time,lifetime,source,destination,rate\n0s,1h,a,c,1Gbps\n90s,,b,c,2Gbps\n",
        "Arrival (s);Duration (min);From;To;Rate (Gbps)\n0;60;a;c;1,0\n90;;b;c;2\n",
        "start,end,src,dst,rate\n00:00,01:00,a,c,1Gbps\n0:01:30,,b,c,2Gbps\n",
        "time,end,src,dst,rate\n2024-03-01 23:59:00,2024-03-02T01:59+01:00,a,c,1Gbps\n2024-03-02 00:00:30,,b,c,2Gbps\n",
        "time_s,lifetime_s,src,dst,rate\n1709337540,3600,a,c,1Gbps\n1709337630.0,,b,c,2Gbps\n",
    ],
)
def test_a_trace_in_its_usual_forms(load, write, text):
    write("trace.csv", text)
    requests = load(workload=TRACE).workload[0].requests
    assert [(each.at, each.lifetime, each.chain.source, each.chain.rate) for each in requests] == [
        (0, HOUR, "a", GBPS),
        (90 * SECOND, None, "b", 2 * GBPS),
    ]


def test_a_trace_in_a_workbook(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "lifetime", "source", "destination", "rate", "name"])
    for minute in (0, 5):
        book.active.append([datetime(2024, 3, 1, 8, minute), time(0, 2), "a", "c", 100, "web"])
    book.save(tmp_path / "trace.xlsx")
    requests = load(workload=TRACE | {"file": "trace.xlsx", "unit": "Mbps"}).workload[0].requests
    assert [(each.at, each.lifetime, each.chain.name) for each in requests] == [
        (0, 2 * MINUTE, "web-2"),
        (5 * MINUTE, 2 * MINUTE, "web-3"),
    ]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("7,,a,c,1Gbps", "time_unit"),
        (",,a,c,1Gbps", "no time"),
        ("#N/A,,a,c,1Gbps", "not a time"),
        ("01/02/2024 10:00,,a,c,1Gbps", "ISO date"),
        ("2024-02-01 10:00,,a,c,1Gbps", "like the times before"),
        ("2h,1h,a,c,1Gbps", "does not leave"),
        ("2h,,a,z,1Gbps", "unknown site"),
    ],
)
def test_a_bad_row_is_named(load, write, row, words):
    write("trace.csv", f"time,end,source,destination,rate\n1s,,a,c,1Gbps\n{row}\n")
    with pytest.raises(nfweave.InputError, match=f"(?s)trace.csv:3: .*{words}"):
        load(workload=TRACE)


def sndlib(stamp, rate):
    demand = f"<demand id='d'><source>a</source><target>c</target><demandValue>{rate}</demandValue></demand>"
    return f"<network><meta><time>{stamp}</time><unit>MBITPERSEC</unit></meta><demands>{demand}</demands></network>"


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ({"tm-9.csv": ",a,c\na,,500\n", "tm-10.csv": ",a,c\na,,1500\n"}, {"every": "5min", "unit": "Mbps"}),
        ({"tm-b.xml": sndlib("20040302-2355", 500), "tm-a.xml": sndlib("20040303-0000", 1500)}, {}),
        ({"tm-all.csv": "time,from,to,rate\n5min,a,c,1Gbps\n0,a,c,1Gbps\n5min,a,c,2Gbps\n"}, {"scale": 0.5}),
    ],
)
def test_matrices_become_factors_on_the_chains_between_their_sites(load, write, files, keys):
    for name, text in files.items():
        write(name, text)
    (series,) = load(timeline={"load": {"matrices": "tm-*", **keys}}).timeline.load
    assert (series.times, series.factors) == ((0, 5 * MINUTE), {"web": (0.5, 1.5)})


def test_a_demand_that_a_matrix_leaves_out_is_zero_and_one_without_a_chain_is_noted(load, write):
    write("tm.csv", "time,from,to,rate\n0,a,c,1Gbps\n1h,b,c,1Gbps\n")
    scenario = load(timeline={"load": {"matrices": "tm.csv"}})
    assert scenario.timeline.load[0].factors == {"web": (1, 0)}
    assert "1 pair" in scenario.notes[0]


def test_a_measured_abilene_matrix_drives_its_own_demands(data):
    (path,) = (data / "demands").glob("demandMatrix-abilene-*.xml")
    keys = {
        "topology": {"source": "sndlib/abilene", "link_capacity": "10Gbps"},
        "demands": {"file": str(path), "functions": "nat"},
    }
    scenario = nfweave.load(keys | {"timeline": {"load": {"matrices": str(path), "scale": 2}}})
    assert list(scenario.timeline.load[0].factors.values()) == [pytest.approx((2,), rel=1e-3)] * len(scenario.chains)


def test_a_scenario_is_written_whole_and_planning_ignores_its_timeline(load, write):
    write("trace.csv", "time,lifetime,source,destination,rate,packet_size\n1s,100min,a,c,1Gbps,imix\n")
    write("tm.csv", "time,from,to,rate\n0,a,c,1Gbps\n1h,a,c,333Mbps\n")
    scenario = load(
        workload=[TRACE, DRAWN | {"daily": [1, 2, 0], "sources": {"a": 3}, "lifetime": {"pareto": "1h", "max": "1d"}}],
        timeline={
            "load": [{"matrices": "tm.csv"}, {"chains": "request", "daily": {"08:30": 2}}],
            "events": {"at": "1h", "fail": "link:a-b", "for": "10min"},
            "scaling": "off",
            "migration": {"state_rate": "100/min"},
        },
    )
    again = nfweave.load(json.loads(json.dumps(written(scenario))))
    assert replace(again, file=scenario.file) == scenario == pickle.loads(pickle.dumps(scenario))
    for solver in ("joint", "exact"):
        assert solve(scenario, solver=solver) == solve(replace(load(), notes=scenario.notes), solver=solver)
