"""Figure 22: what a firewall's state adds to opening a connection."""

from collections.abc import Callable, Iterator
from statistics import fmean, median

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.attacks import Listener, connect
from nfweave.lab.session import Lab
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.network.line import FAR, NEAR, SET_UP, chain, clients, line, target
from nfweave.scenarios.experiments.run import Run, RunError, point

_STATELESS, _STATEFUL = "Stateless filter", "Stateful firewall"
_CHAINS = {_STATELESS: 1, _STATEFUL: 2}
_HOSTS = 8, 16, 32, 64, 128, 256
_SPREAD_SECONDS = 0.1
_PORT = 80
_RULES = {
    "rules": [
        {"action": "allow", "proto": "tcp", "dst_port": _PORT},
        {"action": "allow", "proto": "tcp", "src_port": _PORT, "direction": "reverse"},
    ]
}


def _median_us(lab: Lab, number: int, hosts: int) -> float:
    taken = connect(lab, NEAR, clients(hosts), target(number), _PORT, rate=hosts / _SPREAD_SECONDS, patience=10)
    if failed := taken.count(None):
        raise RunError(f"{failed} of {hosts} hosts could not connect")
    return 1e6 * median(each for each in taken if each is not None)


def _findings(run: Run) -> Iterator[Finding]:
    chains = (chain(number, name, config={name: _RULES}) for number, name in enumerate(("filter", "firewall"), 1))
    with (
        line(*chains, filter=["parse", "check_header", "flow_key", "filter"]) as lab,
        Listener(lab, FAR, target(1), _PORT),
        Listener(lab, FAR, target(2), _PORT),
    ):
        for number in _CHAINS.values():
            _median_us(lab, number, max(_HOSTS))
        for hosts in run.pick(_HOSTS[::5], _HOSTS):
            taken: dict[str, list[float]] = {series: [] for series in _CHAINS}
            for turn in range(run.pick(6, 10)):
                # Each goes first in turn, so that neither always meets the other's closing segments.
                for series in sorted(_CHAINS, reverse=bool(turn % 2)):
                    taken[series].append(_median_us(lab, _CHAINS[series], hosts))
            yield from (point("setup", series, "measured", hosts, each) for series, each in taken.items())


def _compared(how: Callable[[float, float], float]) -> Callable[[Data], float]:
    return lambda data: how(*(fmean(data.series("setup", each).values()) for each in (_STATEFUL, _STATELESS)))


_WHY = (
    "A flow's entry costs the node far less than the lab's switches and hosts take, and those share this machine's "
    "cores with whatever else runs. Compare the difference with the intervals."
)
SETUP = Experiment(
    f"{SET_UP} One chain is the built-in firewall, which tracks each connection, and the other has the same rules with "
    "no state. From 8 to 256 addresses of one host each open a TCP connection with the kernel's own stack, all within "
    "100 ms. A round gives the median time from connect() to the open connection, and the chains take turns for 10 "
    "rounds, or 6 in a quick run. The state is the node's own, so no connection involves the controller.",
    [Panel(name="setup", title="Time to open a connection", x=Axis("Hosts", "count", log=True), y=Axis("Time", "us"))],
    _findings,
    [
        Claim(
            "The time that state adds to a handshake", "7.3.1", "at most", 2000, "us", _compared(float.__sub__), _WHY
        ),
        Claim(
            "That time, as a share of the stateless handshake's",
            *("7.3.1", "at most", 0.1, "share", _compared(lambda stateful, stateless: stateful / stateless - 1), _WHY),
        ),
    ],
)
