"""Figure 43: a SYN flood is found and limited, while good clients keep connecting."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Mark, Panel
from nfweave.lab.attacks import Listener, SynFlood, connect
from nfweave.lab.traffic import until
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.network import line
from nfweave.scenarios.experiments.openpath.network.line import FAR, FORGED, NEAR, STEP, TIME, clients, rates, target
from nfweave.scenarios.experiments.run import Run, RunError, point

_PPS, _CLIENTS_A_SECOND, _REGULARS = 5000, 20, 10
_PORT, _PATIENCE_SECONDS = 80, 4
_DETECTOR = {"syn_flood_detector": {"half_open": 100, "budget": 400, "window": "250ms"}}
_LIMITED = "Until the limit is in force"


def _findings(run: Run) -> Iterator[Finding]:
    calm, seconds = run.pick((1, 4), (10, 20))
    count = _CLIENTS_A_SECOND * seconds
    visitors = {
        "Clients that have connected before": clients(_REGULARS) * (count // _REGULARS),
        "New clients": clients(count, first=1000),
    }
    with (
        line.line(line.chain(1, "syn_flood_detector", config=_DETECTOR)) as lab,
        lab.client() as api,
        Listener(lab, FAR, target(), _PORT),
        ThreadPoolExecutor() as threads,
    ):

        def visit(sources: list[str]) -> list[float | None]:
            return connect(lab, NEAR, sources, target(), _PORT, rate=_CLIENTS_A_SECOND, patience=_PATIENCE_SECONDS)

        def limited() -> bool:
            return any(each["state"] == "active" for each in api.get("defences").raise_for_status().json()["items"])

        if None in visit(clients(1)):
            raise RunError("a client could not connect before the flood")
        began, visits = time.monotonic(), threads.map(visit, visitors.values())
        time.sleep(calm)
        with SynFlood(lab, NEAR, FAR, str(FORGED), target(), _PORT, pps=_PPS) as flood:
            if not until(limited):
                raise RunError("the flood was not limited within a minute")
            contained = time.monotonic()
            # The flood goes on until the last client is in, so none gets in only because it has ended.
            taken = dict(zip(visitors, visits, strict=True))
    for series, times in (("Sent", flood.sent), ("Reaching the victim", flood.arrived)):
        yield from (point("flood", series, "measured", x, y) for x, y in rates(times, began, seconds))
    for series, each in taken.items():
        yield from _visits(series, each)
    for panel in ("flood", "clients"):
        yield Mark(panel=panel, x=contained - began, label="limit")
    yield point("response", "nfweave", "measured", _LIMITED, contained - flood.sent[0])
    yield point("response", "OpenPATH", "from the paper", _LIMITED, 35)


def _visits(series: str, taken: list[float | None]) -> Iterator[Finding]:
    group = round(_CLIENTS_A_SECOND * STEP)
    for first in range(0, len(taken), group):
        done = [each for each in taken[first : first + group] if each is not None]
        yield point(
            "clients", series, "measured", first / _CLIENTS_A_SECOND + STEP / 2, 1e6 * median(done) if done else None
        )
    yield point("served", "nfweave", "measured", series, 1 - taken.count(None) / len(taken))


FLOOD = Experiment(
    f"{line.SET_UP} The chain is a SYN-flood detector that allows 100 unfinished handshakes in a window of 250 ms, and "
    "400 more suspect ones. Good clients open 40 TCP connections a second. After 10 s, or 1 s in a quick run, 5,000 "
    "SYNs a second come from forged addresses. The detector's own budget holds from the first packet, and the service "
    "then finds the flood and sets a limit. The paper mixes TCP and UDP attacks that fill its links. nfweave answers "
    "no UDP flood by itself, and this one is too thin to fill a link, so the figure shows handshakes and not "
    "throughput.",
    [
        Panel(name="flood", title="Forged SYNs", x=TIME, y=Axis("Packets a second", "count"), style="line"),
        Panel(
            name="clients",
            title="Good clients' median time to connect",
            x=TIME,
            y=Axis("Time", "us", log=True),
            style="line",
        ),
        Panel(name="response", title="From the attack's start", x=Axis("", "text"), y=Axis("Time", "seconds")),
        Panel(name="served", title="Good clients that got in", x=Axis("", "text"), y=Axis("Share", "share")),
    ],
    _findings,
    [
        Claim(
            "The time to detect the attack and respond",
            *("7.9", "at most", 35, "seconds", lambda data: data.y("response", "nfweave", _LIMITED)),
            "The service shares this machine's cores with the flood, the switches and the node.",
        ),
        Claim(
            "Normal service is restored: the share of good clients that get in at some try, of the kind that fares "
            "worse",
            *("7.9", "at least", 1, "share", lambda data: min(data.series("served", "nfweave").values())),
            "Under a limit a new client gets in with a SYN that it sends again, and some ran out of time first.",
        ),
    ],
)
