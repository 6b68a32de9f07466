"""The verifier accepts what the compiler claims, and refuses claims that are not true."""

from itertools import combinations
from random import Random

import pytest

from nfweave.solvers.verifier.graph import most_saved, parallel_fault
from tests.solvers.graph.cases import chain, random_case

CASES = range(400)
SANDBOX = {"from": "ids", "label": "suspect", "to": "monitor", "share": "5%"}


def fault(case, positions):
    return parallel_fault(case.functions, case.behaviours, case.branches, positions)


def test_it_accepts_every_part_of_a_stage_and_refuses_a_stage_grown_by_one():
    for seed in CASES:
        case = random_case(Random(seed))
        starts = [position for position, joins in enumerate(case.outline().joins) if not joins]
        for start, end in zip(starts, [*starts[1:], len(case.functions)], strict=True):
            for low, high in combinations(range(start, end + 1), 2):
                assert fault(case, range(low, high)) is None, seed
            assert fault(case, range(start, end + 1)), seed


def test_its_bound_on_savings_holds_and_is_mostly_met():
    claims = []
    for seed in CASES:
        case = random_case(Random(seed))
        outline = case.outline()
        for reverse, saved in ((False, outline.saved), (True, outline.saved_back)):
            claims += [(share, most_saved(*case.arguments, at, reverse=reverse)) for at, share in enumerate(saved)]
    assert all(share <= bound + 1e-12 for share, bound in claims)
    met = [share == pytest.approx(bound) for share, bound in claims if bound]
    assert sum(met) > 0.8 * len(met) > 100


@pytest.mark.parametrize(
    ("case", "positions", "reason"),
    [
        (chain("firewall", "monitor"), [0, 1], "'monitor' cannot run beside 'firewall': it would count"),
        (chain("monitor", "firewall"), [0, 1], "on replies, 'monitor' cannot run beside 'firewall'"),
        (chain("vpn", "monitor"), [0, 1], "adds or removes headers"),
        (chain("a", "monitor", a={"actions": {"writes": "src"}}), [0, 1], "it reads src"),
        (chain("a", "a", a={"actions": {"writes": "ttl"}}), [0, 1], "both change ttl"),
        (chain("monitor", "monitor"), [0, 1], "share state"),
        (chain("monitor", "a", a={}), [0, 1], "'a' declares neither"),
        (chain("ids", "monitor", branches=[SANDBOX]), [0, 1], "not on the same branch"),
        (chain("ids", "nat", "monitor"), [0, 2], "not consecutive"),
        (chain("ids", "monitor"), [1, 1], "not consecutive"),
        (chain("ids", "monitor"), [-1, 0], "no function"),
    ],
)
def test_it_says_why_functions_may_not_run_in_parallel(case, positions, reason):
    assert reason in fault(case, positions)


@pytest.mark.parametrize(
    ("case", "forward", "back"),
    [
        (chain("firewall", "monitor"), 1 / 3, 0),
        (chain("firewall", "nat", "monitor"), 40 / 300, 0),
        (chain("firewall", "vpn", "monitor"), 0, 0),
        (chain("firewall", "a", "monitor", a={}), 0, 0),
        (chain("a", "a", a={"actions": {"reads": "src", "stateful": False}}), 0, 0),
        (chain("a", "b", a={"blocks": [{"type": "x"}]}, b={"blocks": [{"type": "x"}]}), 1, 0),
        (chain("a", "b", a={"blocks": [{"type": "x"}]}, b={"blocks": [{"type": "x"}]}, configs={"a": 1}), 0, 0),
        (chain("ids", "monitor", "firewall", ids={"actions": {}, "labels": "suspect"}, branches=[SANDBOX]), 0, 0),
    ],
)
def test_the_most_that_the_last_function_can_save(case, forward, back):
    last = len(case.functions) - 1
    assert most_saved(*case.arguments, last, reverse=False) == pytest.approx(forward)
    assert most_saved(*case.arguments, last, reverse=True) == back
