"""How a sweep's answer is laid out, drawn and saved."""

import io

import pandas as pd
import pytest
from matplotlib import image

from nfweave.api.study import Study
from nfweave.dashboards.charts import draw
from nfweave.dashboards.page import Axis, Bars, Lines, Series
from nfweave.dashboards.studies.sweep import sweep_page
from nfweave.models.progress import silent
from nfweave.models.readers.sweep import SweepReader
from nfweave.orchestrator.sweeps.grid import Grid
from nfweave.orchestrator.sweeps.messages import Outcome
from nfweave.scenarios.examples import example_path


def swept(error=None, **keys):
    """A study whose runs cost as much as their seed, and accept half."""
    reader = SweepReader({"scenarios": "example:starter", "seeds": 3} | keys, example_path)
    grid = Grid(reader, silent)
    values = [None if error else {"cost": float(run.seed), "acceptance": 0.5} for run in grid.runs]
    answer = grid.answer([Outcome(value, error) for value in values])
    return Study(answer, lambda: sweep_page(answer, reader.study.plot), parquet=["runs"], pictures=["png", "pdf"])


def charts(study):
    return [each for each in study.page.sections if isinstance(each, Lines | Bars)]


def test_a_numeric_parameter_goes_along_the_axis_and_acceptance_goes_beside_cost():
    parameters = {"chains.*.traffic.packet_size": ["imix", 64], "chains.web.max_latency": ["1ms", "200us"]}
    drawn = charts(swept(parameters=parameters, solvers=["joint", "hyper"], plot={"figures": "cost"}))
    assert [chart.name for chart in drawn] == ["acceptance-1", "cost-1", "acceptance-2", "cost-2"]
    cost = drawn[1]
    assert (cost.title, cost.x.unit) == ("Cost: chains.*.traffic.packet_size = imix", "seconds")
    assert [(each.label, each.x, each.y) for each in cost.series] == [
        (solver, [0.0002, 0.001], [2, 2]) for solver in ("joint", "hyper")
    ]
    assert cost.series[0].band[1] == pytest.approx([4.484] * 2, abs=0.001)
    assert "some was refused" in cost.note


def test_without_one_there_are_bars_and_many_panels_are_cut_short():
    bars = charts(swept(scenarios=["example:starter", "example:hybrid-chain"], solvers=["joint", "nfp"]))[0]
    assert bars.labels == ["joint", "nfp"]
    assert bars.title == "Chains accepted: starter"
    bars = charts(swept(parameters={"devices.fpga.site": ["office", "cloud"]}, solvers=["joint", "nfp"]))[0]
    assert bars.labels[:2] == ["devices.fpga.site = office, joint", "devices.fpga.site = office, nfp"]
    study = swept(parameters={"demand": [1, 2], "horizon": {"from": 1, "to": 20}})
    assert (len(charts(study)), study.page.notes) == (
        12,
        ["The charts show 6 of 20 combinations. The tables have all."],
    )


def test_a_sweep_in_which_everything_failed_is_still_saved_with_its_types(tmp_path):
    study = swept(error="<script>alert(1)</script>")
    names = sorted(path.name for path in study.save(tmp_path))
    assert names == ["sweep-failures.csv", "sweep-runs.parquet", "sweep-summary.csv", "sweep.html", "sweep.json"]
    runs = pd.read_parquet(tmp_path / "sweep-runs.parquet")
    assert (list(runs.seed), runs.cost.dtype, study.page.good) == ([1, 2, 3], float, False)
    assert "<script>alert" not in study.to_html()


def test_charts_are_saved_in_each_form(tmp_path):
    swept().save(tmp_path)
    assert (tmp_path / "sweep-cost.pdf").read_bytes().startswith(b"%PDF")
    assert image.imread(tmp_path / "sweep-cost.png").shape[1] > 800


def test_a_long_legend_lengthens_the_picture_and_close_marks_share_a_label():
    def chart(count, **keys):
        series = [Series(f"a solver whose name is long, number {n}", [1, 100], [1, 2]) for n in range(count)]
        return Lines("name", "Title", Axis("x"), Axis("y"), series, **keys)

    short, long = (len(image.imread(io.BytesIO(draw(chart(count), "png")))) for count in (2, 12))
    assert long > 1.4 * short
    text = draw(chart(1, marks=[(50, "fails"), (50.5, "mended"), (80, "$later$")]), "svg").decode()
    assert ("fails (+1)" in text, "mended" in text, "$later$" in text) == (True, False, True)


def test_an_axis_stays_logarithmic_where_only_an_interval_reaches_zero():
    series = Series("a", [1, 2], [0.001, 3], "marked", ([0, 1], [0.003, 5]))
    assert ">10 ms<" in draw(Lines("n", "T", Axis("x"), Axis("y", "seconds", log=True), [series]), "svg").decode()
