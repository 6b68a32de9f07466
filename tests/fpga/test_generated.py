from pathlib import Path

from nfweave.fpga.registers.__main__ import generated

ROOT = Path(__file__).parents[2]


def test_the_generated_files_are_those_that_the_map_gives():
    files = {ROOT / path: text for path, text in generated().items()}
    stale = [path.name for path, text in files.items() if not path.exists() or path.read_text() != text]
    assert not stale, "run `make reference`"
    assert set((ROOT / "fpga/rtl/registers").iterdir()) <= files.keys()
