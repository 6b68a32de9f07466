"""Table 6: how small a synapse can be, and still tell flows apart as their full histograms do."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.synapses import generated
from nfweave.lab.synapses.flows import CELLS, Collector
from nfweave.lab.synapses.labels import Labels
from nfweave.lab.synapses.run import HELD_OUT, choose
from nfweave.models.progress import silent
from nfweave.models.settings.synapses import CELL_BYTES, MAX_BINS, SynapseConfig
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point

COVERT, SITES, BOTS = "Covert channels", "Web fingerprints", "Botnets"
_MODELS = {COVERT: generated.covert, SITES: generated.sites, BOTS: generated.bots}
_STATED_SCALING = {COVERT: 150, SITES: 32, BOTS: 34}
_LARGEST, _FULL_BYTES = ((cells + 1) * CELL_BYTES for cells in (MAX_BINS, CELLS))
_BUDGETS = {COVERT: 20, SITES: 94, BOTS: _LARGEST}
"""The paper's, but for its 302 bytes."""
_CHOSEN, _EVEN, _FULL, _GUESS = _SERIES = "Chosen bins", "Even bins", "Full histograms", "The commonest label"
_MOST_LOSS = 0.02


def accuracies(case: str, budgets: list[int], flows: int, seed: int) -> list[list[float]]:
    """For each budget, that of each series."""
    with TemporaryDirectory(prefix="nfweave-") as folder:
        capture, labels = generated.generate(_MODELS[case], flows, Path(folder), seed)
        collector = Collector(SynapseConfig().idle_timeout, silent)
        collector.read(capture, Labels(labels).of)
    choices = [choose(collector, budget // CELL_BYTES - 1, 1, seed, silent) for budget in budgets]
    # Each choice has its own stand-in for the full histograms, and all budgets are to be held against one.
    full = fmean(each.full.accuracy for each in choices)
    return [[each.chosen.accuracy, each.even.accuracy, full, each.guessing] for each in choices]


def scaling(losses: Mapping[int, float]) -> float:
    """From the accuracy that each budget loses. If all lose too much, the full histograms must be kept."""
    return _FULL_BYTES / min((budget for budget, loss in losses.items() if loss <= _MOST_LOSS), default=_FULL_BYTES)


def _findings(run: Run) -> Iterator[Finding]:
    seeds, flows = run.seeds(1, 3), run.pick(1000, 3000)
    budgets = {case: sorted({*run.pick((8,), (4, 8, 20, 48)), own}) for case, own in _BUDGETS.items()}
    runs = list(product(_MODELS, seeds))
    found = dict(
        zip(runs, run.each(partial(accuracies, case, budgets[case], flows, n) for case, n in runs), strict=True)
    )
    for case in _MODELS:
        losses = {}
        for row, budget in enumerate(budgets[case]):
            own = dict(zip(_SERIES, zip(*(found[case, seed][row] for seed in seeds), strict=True), strict=True))
            losses[budget] = fmean(own[_FULL]) - fmean(own[_CHOSEN])
            for series, values in own.items():
                each = point(case, series, "simulated", budget, values, seeds)
                yield each.model_copy(update={"high": each.high and min(each.high, 1)})
        yield point("scaling", "nfweave", "simulated", case, scaling(losses), seeds)
        yield point("scaling", "OpenPATH", "from the paper", case, _STATED_SCALING[case])
    yield (
        "The table's first two rows give 300 bytes of full data. Their factors, and the text's 1,500 cells of 2 bytes, "
        "need 3,000. The factors are drawn as printed."
    )
    yield "Each generated case hides one sharp feature or a few, which favours small synapses."
    yield (
        f"A node's table has room for all {MAX_BINS} bins of each flow, so a smaller synapse saves only in exports and "
        "in the store."
    )


def _loss(data: Data, case: str) -> float:
    return data.y(case, _FULL, _BUDGETS[case]) - data.y(case, _CHOSEN, _BUDGETS[case])


_OTHER_TRAFFIC = "The traffic is generated, and few flows are held out, so a point or two is chance."

SCALING = Experiment(
    "`nfweave synapses choose` picks the bins for each budget, and a random forest is tested on the "
    f"{HELD_OUT:.0%} of the flows that had no part in that. The paper does not name its captures, so 3,000 flows "
    "(1,000 when quick) are generated: video calls, half of which hide a tunnel; pages of 20 sites; and chatter, "
    f"partly by bots with a timer. The full histograms, of lengths each way and of gaps, take {_FULL_BYTES:,} bytes, "
    "where the paper's take 3,000 or 10,200. Scaling is that size over the least budget tried that loses at most "
    f"{100 * _MOST_LOSS:g} points of accuracy. A synapse has at most {_LARGEST} bytes, which stands for the paper's "
    "302.",
    [
        Panel(name="scaling", title="Flows that fit the same memory", x=Axis("", "text"), y=Axis("Scaling", "factor")),
        *(
            Panel(name=case, title=case, x=Axis("Bytes for each flow", "count"), y=Axis("Accuracy", "share"))
            for case in _MODELS
        ),
    ],
    _findings,
    [
        Claim(
            "Times more flows than with full histograms, in the worst case",
            "Section 7.3",
            "at least",
            32,
            "factor",
            lambda data: min(data.series("scaling", "nfweave").values()),
            f"In one case, no budget came close enough to the full histograms. {_OTHER_TRAFFIC}",
        ),
        Claim(
            "Accuracy lost on covert channels with 20 bytes",
            "Section 6.1",
            "at most",
            0.03,
            "share",
            partial(_loss, case=COVERT),
            _OTHER_TRAFFIC,
        ),
        Claim(
            "Accuracy lost at the table's sizes, as the mean of the cases",
            "Section 7.3",
            "at most",
            _MOST_LOSS,
            "share",
            lambda data: fmean(_loss(data, case) for case in _MODELS),
            _OTHER_TRAFFIC,
        ),
        Claim(
            "The classifier's accuracy",
            "Section 7.3",
            "about",
            0.94,
            "share",
            None,
            "It depends on the captures, which the paper does not name. Generated traffic can be made to give any.",
        ),
    ],
)
