"""Figure 7: the shared store's rate, as it holds more states."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.storing import BATCH, COUNTS, LEASES, RETRIEVE, STORE, cases, proxied
from nfweave.lab.local_store import LocalStore
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point


def _findings(run: Run) -> Iterator[Finding]:
    for states in run.pick((10**4, 10**5, 10**6), (10**4, 3 * 10**4, 10**5, 3 * 10**5, 10**6)):
        rates, every = defaultdict(list), cases(states, run.pick(4000, 20_000))
        for _ in range(run.pick(1, 5)):
            with closing(LocalStore()) as redis:
                for name, case in every.items():
                    rates[name].append(proxied(redis.store, case))
        yield from (point("rate", name, "measured", states, each) for name, each in rates.items())


def _keeps_up(series: str, why: str) -> Claim:
    text = f"Operations a second to {series}, at the worst size"
    return Claim(text, "VI", "at least", 100_000, "count", lambda data: min(data.series("rate", series).values()), why)


_SHARED = "The proxy is Python, and shares this machine with the store."
FIGURE_7 = Experiment(
    "Redis is nfweave's coordinator, and one device's state proxy floods it over a Unix socket. The proxy stores the "
    f"states in batches of {BATCH:,}, retrieves them all, and then runs the scripts that the SYN-flood detectors and "
    "the NATs send. SQL-injection detectors send the store nothing, as their alerts go to the service. Rates are by "
    "the clock, and a full run gives the mean of five rounds.",
    [
        Panel(
            name="rate",
            title="The store's throughput",
            x=Axis("States", "count", log=True),
            y=Axis("Operations a second", "count", log=True),
        )
    ],
    _findings,
    [
        _keeps_up(STORE, _SHARED),
        _keeps_up(RETRIEVE, _SHARED),
        _keeps_up(COUNTS, "Each is a script that sums a window. A detector sends ten a second, whatever its traffic."),
        _keeps_up(LEASES, "Each is a script that covers 8,192 ports, where the paper's NAT asks once for each flow."),
    ],
)
