import pytest

from nfweave.fpga import sources
from nfweave.fpga.cores import CORES
from nfweave.fpga.lint import warnings
from nfweave.fpga.synthesis.yosys import Design, elaborated
from nfweave.models.errors import InputError


@pytest.mark.parametrize("name", ["shell", *CORES])
def test_synthesis_infers_no_latch(name, tmp_path):
    elaborated(Design(f"nf_{name}", {"WIDTH": 64}), tmp_path, [])
    assert "Latch inferred" not in (tmp_path / "yosys.log").read_text()


def test_both_synthesis_and_the_lint_would_find_one(tmp_path, monkeypatch):
    (rtl := tmp_path / "sources").mkdir()
    (rtl / "nf_latch.v").write_text(
        "module nf_latch (input wire on, input wire in, output reg out);\nalways @* if (on) out = in;\nendmodule\n"
    )
    monkeypatch.setattr(sources, "RTL", rtl)
    assert "LATCH" in warnings("nf_latch", {})
    with pytest.raises(InputError, match="dlatch"):
        elaborated(Design("nf_latch", {}), tmp_path, [])
