import random

import numpy as np
import pytest

import nfweave
from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.ledger import NO_BOUND
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.admission import Admission
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.pricing import THRIFTY
from tests.builders import chain, line, random_scenario_with_rules, server


def admission_for(scenario):
    loaded = nfweave.load(scenario)
    return Admission(EmptyNetwork(Inventory(loaded)), Budget(1e9)), list(loaded.chains.values())


def reserved(ledger):
    """Every figure that is not zero in an empty ledger, by row."""
    accounts = ledger.accounts
    queues = accounts.queues[: ledger.queue_count]
    devices = accounts.devices[: ledger.device_count]
    taken = ledger.tables.capacity[ledger.tables.groups["type"][devices["group"]]] - accounts.free[: len(devices)]
    tables = {name: queues[name] for name in ("work", "bits", "packets", "flows", "users", "wait")} | {
        "allowance": NO_BOUND - queues["allowance"],
        "curves": accounts.curves,
        "device bits": devices["bits"],
        "device users": devices["users"],
        "resources": taken,
        "stock": accounts.stock["used"],
    }
    return {(name, *at): table[tuple(at)] for name, table in tables.items() for at in np.argwhere(table).tolist()}


@pytest.mark.parametrize("seed", range(100))
def test_no_admission_breaks_an_earlier_bound_and_the_ledger_returns_to_zero(seed):
    admission, chains = admission_for(random_scenario_with_rules(seed))
    ledger, rng, live = admission.ledger, random.Random(seed), []
    for _ in range(40):
        if live and rng.random() < 0.35:
            admission.release(live.pop(rng.randrange(len(live))))
        elif admitted := admission.admit(rng.choice(chains), THRIFTY):
            live.append(admitted)
        for each in live:
            assert all(sum(ledger.latency(booking)) <= booking.bound for booking in each.bookings)
            assert admission.availability(each.chain, each.legs) >= (each.chain.min_availability or 0) - 1e-12
    for each in live:
        admission.release(each)
    assert (reserved(ledger), ledger.cost(), ledger.ports.empty, ledger.pools) == ({}, 0, True, {})


@pytest.mark.parametrize("seed", range(20))
def test_a_trial_that_is_not_kept_leaves_no_trace(seed):
    admission, chains = admission_for(random_scenario_with_rules(seed))
    live = [admitted for each in chains if (admitted := admission.admit(each, THRIFTY))]
    before = reserved(admission.ledger)
    with admission.ledger.trial():
        for admitted in live[::2]:
            admission.release(admitted)
        for each in chains * 2:
            admission.admit(each, THRIFTY)
    assert reserved(admission.ledger) == before


def test_slack_is_shared_out_afresh_rather_than_refuse_a_chain_that_fits():
    """The first chain's allowance on a link is small, but it has slack elsewhere."""
    admission, (first,) = admission_for(line(chain("first", max_latency="150us"), devices=[server()]))
    bursts = {"arrivals": "bursty", "burst": 64}
    _, (second,) = admission_for(line(chain("second", functions=[], rate="10Gbps", traffic=bursts)))
    (booking,) = admission.admit(first, THRIFTY).bookings
    allowed = booking.allowances[0]
    assert admission.admit(second, THRIFTY)
    assert allowed < admission.ledger.accounts.queues["wait"][0] <= booking.allowances[0]
    assert not admission.admit(second.model_copy(update={"rate": 60 * 10**9}), THRIFTY)
