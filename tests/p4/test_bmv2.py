"""The source for BMv2 and the P4Info. With no P4 compiler at hand, the source runs on a model, beside the switch."""

import os

import finsy
import pytest
from typer.testing import CliRunner

from nfweave.cli import app
from nfweave.lab.replay import nsh
from nfweave.models.p4.allocation import Allocator, Guest, Plane, Visit
from nfweave.models.p4.bmv2 import source_of
from nfweave.models.p4.changes import Fill
from nfweave.models.p4.compiler import compile_program
from nfweave.models.p4.entries import resolve
from nfweave.models.p4.pipeline import PIPELINE
from nfweave.models.p4.programs import example
from nfweave.nodes.p4.lowering import lowered
from nfweave.nodes.p4.switch import Frame, Switch
from tests.p4.generate import generate
from tests.p4.samples import PACKETS
from tests.p4.simple_switch import SimpleSwitch

SEEDS = int(os.environ.get("NFWEAVE_BMV2_SEEDS", "7"))
PORTS = {port: port + 10 for port in range(4)}


class Pair:
    def __init__(self, switch):
        self.switch, self.model, self.allocator = switch, SimpleSwitch(source_of(PIPELINE)), Allocator()
        self.write(self.allocator.base())

    def write(self, changes):
        self.model.commit(changes)
        for fill in (each for each in changes if isinstance(each, Fill)):
            self.switch.fill(*fill)
        self.switch.commit(each for each in changes if not isinstance(each, Fill))

    def load(self, program, contents, **way):
        for plane in None, Plane({"it": Guest(compile_program(program), contents)}, **way):
            if plane or self.allocator.placements:
                update = self.allocator.load("a", plane) if plane else self.allocator.remove("a")
                self.write([*update.zero, *update.prepare, update.flip, *update.tidy])
                self.allocator.commit(update)

    def compare(self, frame, port, time=0):
        """How many packets left. None if the source loses this one, for reaching beyond the bytes that it holds."""
        tallies = self.model.arrays["tallies"][1]
        lost, self.model.digests = tallies[2], []
        (wanted,), found = self.switch.run([Frame(frame, port, time)]), self.model.process(frame, port, time)
        digests = [tuple(memoryview(each.data).cast("Q")) for each in self.switch.notices()]
        if tallies[2] > lost:
            return None
        assert (sorted(found), self.model.digests) == (sorted((each.port, each.data) for each in wanted), digests)
        return len(found)


@pytest.fixture(scope="module")
def pair():
    with Switch(lowered(PIPELINE)) as switch:
        yield Pair(switch)


@pytest.mark.parametrize("name", PACKETS)
def test_the_packaged_programs_give_the_same_packets(pair, name):
    program, config = example(name)
    contents = resolve(program, config)
    contents = type(contents)(contents.tables, {}, contents.groups)
    pair.load(program, contents, ports=PORTS)
    left = [
        pair.compare(each.frame + padding, PORTS[each.port]) for each in PACKETS[name] for padding in (b"", bytes(999))
    ]
    pair.load(program, contents, visits={(5, 0): Visit(("it",), 1)})
    left += [pair.compare(nsh.wrap(each.frame, 5), 0) for each in PACKETS[name]]
    assert None not in left or program.meters
    assert any(left)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_programs_give_the_same_packets(pair, seed):
    case = generate(seed, packets=12, without=["meters"])
    pair.load(case.program, case.contents, ports=PORTS)
    for frame, port, time in case.packets:
        assert pair.compare(frame, PORTS[port], time) is not None


def test_the_command_writes_a_p4info_that_describes_the_source(tmp_path):
    assert CliRunner().invoke(app, ["p4", "pipeline", str(tmp_path / "new")]).exit_code == 0
    model = SimpleSwitch((tmp_path / "new/hypervisor.p4").read_text())
    info = finsy.P4Schema(tmp_path / "new/hypervisor.p4info.txtpb")
    everything = *info.tables, *info.actions, *info.registers, *info.meters
    assert {each.alias: each.id & 0xFFFFFF for each in everything} == model.ids
    for table in info.tables:
        keys, actions, _ = model.tables[table.alias]
        described = [(each.name, each.match_type.name.lower(), each.bitwidth) for each in table.match_fields]
        assert (described, [each.alias for each in table.actions]) == ([key[:3] for key in keys], list(actions))
    for action in info.actions:
        params = [(name.partition(":")[2], model.widths[name]) for name, _ in model.actions[action.alias][0]]
        assert [(each.name, each.bitwidth) for each in action.params] == params
    assert all(each.size == model.arrays[each.alias][0] for each in (*info.registers, *info.meters))
