import json

import pytest

import nfweave
from nfweave.models.errors import InputError
from nfweave.models.p4 import reference
from nfweave.models.p4.compiler import CAPACITY, compile_program, needs
from nfweave.models.p4.profiles import checked, profile_of
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.written import written
from tests.programs import FILTER

SCENARIO = """\
devices: [{name: p4}]
functions:
  guard:
    p4: {program: guard.p4}
chains:
  - name: web
    from: site
    to: site
    functions: [guard]
    rate: 10Mbps
    config:
      guard:
        tables:
          kinds:
            entries:
              - {match: {kind: 0x86dd}, action: drop}
              - {match: {kind: 2054}, action: retag, params: {kind: 7}}
"""


@pytest.fixture
def read(tmp_path):
    def read(scenario=SCENARIO, program=FILTER):
        (tmp_path / "guard.p4").write_bytes(program.encode())
        (tmp_path / "scenario.yaml").write_text(scenario)
        return read_scenario(tmp_path / "scenario.yaml")

    return read


def fault(read, **given):
    with pytest.raises(InputError) as caught:
        read(**given)
    return caught.value.faults[0]


def test_the_compiler_gives_the_profile_and_the_scenario_then_needs_no_file(read):
    scenario = read(program=f"\ufeff{FILTER}")
    guard = scenario.functions["guard"]
    assert (guard.source, guard.p4.needs, guard.p4.max_chains) == (FILTER, profile_of(checked(FILTER))["needs"], 1)
    again = read_scenario(json.loads(json.dumps(written(scenario))))
    assert (again.functions, again.chains, again.devices) == (scenario.functions, scenario.chains, scenario.devices)


def test_a_speed_may_be_stated_but_not_smaller_needs(read):
    derived = read().functions["guard"].p4
    needs = json.dumps(dict.fromkeys(derived.needs, 0) | {"licences": 2})
    stated = read(SCENARIO.replace("guard.p4", f"guard.p4, latency: 1us, max_chains: 9, needs: {needs}"))
    assert stated.functions["guard"].p4 == derived.model_copy(
        update={"latency": 1000, "needs": derived.needs | {"licences": 2}}
    )


def test_a_fault_in_the_program_names_its_own_file_and_line(read):
    found = fault(read, program=FILTER.replace("kinds.apply", "sorts.apply"))
    assert (found.file.rpartition("/")[2], found.line) == ("guard.p4", 13)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("kind: 7", "kind: 70000", 17, "does not fit in 16 bits"),
        ("action: drop", "action: dorp", 16, "unknown action 'dorp'"),
        ("entries:", "entrys:", 15, "unknown key 'entrys'"),
        ("program: guard.p4", "source: 'header x {'", 4, "source: line 1: "),
        ("guard.p4}", "guard.p4, source: x}", 4, "both program and source"),
        ("guard.p4}", "guard.p4}\n    blocks: [parse]", 4, "either blocks or a program"),
        ("  guard:\n    p4", "  nat:\n    p4", 4, "another name"),
        ("guard.p4", "gaurd.p4", None, "no such file"),
    ],
)
def test_a_fault_in_the_scenario_names_its_line(read, old, new, line, cause):
    found = fault(read, scenario=SCENARIO.replace(old, new))
    assert found.line == line
    assert cause in str(found)


def test_the_catalogue_has_what_the_compiler_gives_now():
    assert reference.FILE.read_text() == reference.text(), "run make reference"


def test_the_planner_packs_the_compilers_count_and_the_workers_time(read):
    def carried(chains, rate, program, solver="joint"):
        data = written(read(program=program))
        entry = data["chains"][0] | {"rate": rate, "traffic": {"packet_size": 64}}
        data["chains"] = [entry | {"name": f"c{n}"} for n in range(chains)]
        plan = nfweave.plan(data, time_limit="5s", simulate=False, solver=solver).plan
        return sum(each.accepted for each in plan.chains)

    large = FILTER.replace("size = 4", "size = 100000")
    fitting = CAPACITY["p4_entries"] // needs(compile_program(checked(large)))["p4_entries"]
    assert 1 < fitting == carried(fitting + 2, "1Mbps", large)
    share = read().functions["guard"].p4.needs_per_mpps["p4_time"]
    for solver in ("joint", "exact", "hyper", "online"):
        assert 1 < carried(8, "256Mbps", FILTER, solver) == int(0.8 / share) < 8  # each is a million packets


def test_a_switch_that_states_some_of_its_capacity_is_given_the_rest(read):
    usual = read().devices["p4"].capacity
    stated = read(SCENARIO.replace("{name: p4}", "{name: p4, capacity: {p4_entries: 50000}}"))
    assert stated.devices["p4"].capacity == usual | {"p4_entries": 50000}
