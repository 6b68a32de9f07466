"""Figure 44: a sandbox joins a chain when an attack passes a threshold."""

import time
from collections.abc import Iterator
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Mark, Panel
from nfweave.lab.attacks import INJECTION, RequestFlood
from nfweave.lab.traffic import until
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.network import line
from nfweave.scenarios.experiments.openpath.network.line import FAR, FORGED, NEAR, STEP, TIME, rates, target
from nfweave.scenarios.experiments.run import Run, RunError, point

_FRAME, _HEADERS, _PPS = 1250, 54, 2000
_FIRST, _ALARM = 0.1, 0.48
"""The attack's rate at its start and at the threshold, as the paper's shares of the benign rate."""
_BENIGN, _ATTACKER = "172.16.32.0/24", f"{FORGED[1]}/32"
_HARMLESS = b"GET /item?id=1 HTTP/1.1\r\nHost: shop\r\n\r\n"
_BLOCKS = "parse", "check_header", "classify_http", "validate_url"
_IN, _OUT, _GOOD = "Inbound", "Outbound", "Benign, as sent"
_INSERTION = "Until the sandbox drops the attack"


def _padded(request: bytes) -> bytes:
    return (request[:-2] + b"Cookie: ").ljust(_FRAME - _HEADERS - 4, b"x") + b"\r\n\r\n"


def _findings(run: Run) -> Iterator[Finding]:
    calm, ramp = run.pick((1, 4), (10, 25))
    seconds, slope = calm + ramp, (1 - _FIRST) / ramp
    threshold = round(_PPS * (_ALARM**2 - _FIRST**2) / (2 * slope))  # the packets that the ramp has sent by then
    branch = {"from": "elephant_detector", "label": "elephant", "to": "sandbox", "share": "50%"}
    keys = {
        "branches": [branch | {"on_demand": True, "meanwhile": "pass"}],
        "config": {"elephant_detector": {"elephant_bytes": threshold * _FRAME}},
        "reverse_rate": 0,
    }
    with (
        line.line(line.chain(1, "elephant_detector", "sandbox", **keys), sandbox=_BLOCKS) as lab,
        RequestFlood(_padded(_HARMLESS), lab, NEAR, FAR, _BENIGN, target(), pps=_PPS) as benign,
    ):
        time.sleep(2 * STEP)
        began = time.monotonic()
        time.sleep(calm)
        with RequestFlood(_padded(INJECTION), lab, NEAR, FAR, _ATTACKER, target(), pps=_FIRST * _PPS) as attack:
            while (now := time.monotonic() - began) < seconds + STEP:
                attack.pps = _PPS * (_FIRST + slope * (now - calm))
                time.sleep(STEP / 10)
            if not until(lambda: attack.arrived and attack.sent[-1] - attack.arrived[-1] > 2 * STEP):
                raise RunError("the attack was not stopped within a minute")
    if len(attack.sent) < threshold or attack.arrived[-1] < attack.sent[threshold - 1]:
        raise RunError("the attack was stopped before its threshold")
    traffic = {_IN: benign.sent + attack.sent, _OUT: benign.arrived + attack.arrived, _GOOD: benign.sent}
    for series, times in traffic.items():
        yield from (point("traffic", series, "measured", x, 8 * _FRAME * y) for x, y in rates(times, began, seconds))
    alarm, last = attack.sent[threshold - 1], attack.arrived[-1]
    yield Mark(panel="traffic", x=alarm - began, label="threshold")
    yield point("insertion", "nfweave", "measured", _INSERTION, last - alarm)
    yield point("insertion", "OpenPATH's boot, at most", "from the paper", _INSERTION, 4)
    yield f"{len(attack.arrived) - threshold:,} of the attack's packets passed between the threshold and the sandbox."


def _restored(data: Data) -> float:
    """Over the last second."""
    out, good = (fmean(list(data.series("traffic", each).values())[-round(1 / STEP) :]) for each in (_OUT, _GOOD))
    return out / good


SANDBOX = Experiment(
    f"{line.SET_UP} The rates are a 500th of the paper's. Benign HTTP requests come at 20 Mbit/s, in 256 flows of "
    "1,250-byte frames. After 10 s one flow of SQL injections starts at 2 Mbit/s, and grows to 20 Mbit/s in 25 s. A "
    "quick run takes 1 s and 4 s. The paper's detector has a threshold on a prefix's rate. Ours is the elephant "
    "detector, whose threshold on a flow's bytes is set to be reached at the same point of the ramp. Its label asks "
    "for a branch on demand, so the service plans and starts a sandbox, which drops injections. Suspects pass until "
    "it runs.",
    [
        Panel(name="traffic", title="Traffic through the chain", x=TIME, y=Axis("Rate", "bps"), style="line"),
        Panel(name="insertion", title="From the threshold", x=Axis("", "text"), y=Axis("Time", "seconds")),
    ],
    _findings,
    [
        Claim(
            "The time to insert the sandbox",
            *("7.9", "at most", 4, "seconds", lambda data: data.y("insertion", "nfweave", _INSERTION)),
            "The service shares this machine's cores with the traffic, the switches and the node.",
        ),
        Claim(
            "The outbound rate is restored while the inbound grows: in the last second, against the benign rate",
            *("7.9", "about", 1, "factor", _restored),
            "Either the sandbox was not yet running, or this machine was too busy to carry the benign packets.",
            tolerance=0.05,
        ),
    ],
)
