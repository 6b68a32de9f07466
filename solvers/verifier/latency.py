"""Each chain's planned p99 is safe, and within its bound."""

import math
from collections.abc import Iterator

from nfweave.solvers.verifier.findings import Finding, Violation, exceeds
from nfweave.solvers.verifier.layout import Carried
from nfweave.solvers.verifier.loads import Loads


def check_latency(loads: Loads, carried: Carried, *, stated: bool) -> Iterator[Finding]:
    """With `stated`, the entry's own figure is judged too."""
    name, bound_us = carried.chain.name, (carried.chain.max_latency or math.inf) / 1000
    p99_us = 1e6 * max(
        path.unqueued + sum([loads.queues[step].strain().wait for step, _, _ in way])
        for path in carried.paths
        for way in path.ways
    )
    said = carried.entry.latency_us if stated else None
    if math.isinf(p99_us):
        message = f"chain '{name}' passes a queue that never drains"
        yield Finding(("latency", name), math.inf, Violation("latency", message))
    elif exceeds(p99_us, bound_us):
        message = f"chain '{name}' takes {p99_us:.6g} us, above its max_latency"
        yield Finding(("latency", name), p99_us / bound_us, Violation("latency", message))
    elif said is not None and (exceeds(p99_us, said) or exceeds(said, bound_us)):
        message = f"chain '{name}' takes {p99_us:.6g} us, and the plan says {said:.6g}"
        message += ", above its max_latency" * (said > p99_us)
        yield Finding(("stated latency", name), 1, Violation("latency", message, misstated=True))
