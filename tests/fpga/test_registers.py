"""The map's reader, and Python's access. The shell's and the cores' tests drive the generated Verilog."""

from itertools import pairwise

import pytest
import yaml

from nfweave.fpga.registers import Registers, block, blocks, identify, maps


class Words(dict):
    read, write = dict.__getitem__, dict.__setitem__


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Reads a block that is not one of the project's."""
    (tmp_path / "shell.yaml").write_text((maps.FOLDER / "shell.yaml").read_text())
    monkeypatch.setattr(maps, "FOLDER", tmp_path)
    monkeypatch.setattr(maps, "_written", maps._written.__wrapped__)

    def read(**parts):
        (tmp_path / "other.yaml").write_text(yaml.safe_dump({"about": "", **parts}, sort_keys=False))
        return block.__wrapped__("other")

    return read


@pytest.mark.parametrize("own", [each for each in blocks() if each.registers], ids=lambda each: each.name)
def test_registers_are_aligned_and_apart_and_the_first_names_the_block(own):
    registers = sorted(own.registers.values(), key=lambda register: register.address)
    assert all(one.address + one.span <= other.address for one, other in pairwise(registers))
    assert all(each.address % each.span == 0 and each.words <= each.stride for each in registers)
    assert (registers[0].name, registers[0].address, identify(own.identity)) == ("identity", 0, own)


def test_a_wide_value_goes_lowest_word_first():
    registers, base = Registers("shell", words := Words(), 1000), 1000 + block("shell").registers["seen"].address
    registers["seen"].write(packets=0x1111_22222222, bytes=0x33333333_4444)
    assert list(words.items()) == [(base, 0x22222222), (base + 1, 0x44441111), (base + 2, 0x33333333)]
    assert registers["seen"].fields() == {"packets": 0x1111_22222222, "bytes": 0x33333333_4444}


@pytest.mark.parametrize(
    ("misuse", "why"),
    [
        (lambda registers: registers["selected"].write(region=8), "cannot hold 8"),
        (lambda registers: registers["selected"].write(region=-1), "cannot hold -1"),
        (lambda registers: registers["selected"].write(regoin=1), "no field regoin"),
        (lambda registers: registers["scratch"].write(1 << 32), "32 bits"),
        (lambda registers: registers["now"].write(1), "cannot be written"),
        (lambda registers: registers["path"].read(), "cannot be read"),
        (lambda registers: registers["drops", 32], "no entry 32"),
    ],
)
def test_a_wrong_access_never_reaches_the_bus(misuse, why):
    with pytest.raises((ValueError, IndexError), match=why):
        misuse(Registers("shell", words := Words()))
    assert not words


def test_the_identity_follows_the_layout_and_not_the_prose(written):
    first, reworded, wider = (
        written(registers={"limit": {"kind": "setting", "bits": bits, "about": about}}).identity
        for bits, about in ((8, "One"), (8, "Another"), (9, "One"))
    )
    assert first == reworded != wider


@pytest.mark.parametrize(
    ("parts", "why"),
    [
        ({"registers": {"rows": {"kind": "table", "bits": 64, "entries": 8192}}}, "a block has 16384"),
        ({"events": {"large": {"fields": {"text": 241}}}}, "an event has 256"),
        ({"registers": {"rows": {"kind": "table", "entires": 2}}}, "entires"),
    ],
)
def test_a_map_that_cannot_be_built_is_refused(written, parts, why):
    with pytest.raises(ValueError, match=why):
        written(**parts)
