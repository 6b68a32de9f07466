"""A ledger that knows what is down, under every solver that takes one chain at a time."""

import math
import random

import pytest

import nfweave
from nfweave.models.capacity.inventory import Margins
from nfweave.models.parts import Parts
from nfweave.solvers.budget import Budget
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.registry import built_in_names, online_solver
from tests.builders import chain, line, random_scenario_with_rules, server, square

ONLINE = [name for name in built_in_names() if name != "exact"]


def opened(data, solver="online"):
    scenario = nfweave.load(data)
    solution = blank_solution(scenario, Margins(), Budget(math.inf))

    def elements(target):
        return [solution.ledger.outages.element(part) for part in Parts(scenario).named(target)]

    return solution, online_solver(solver, solution), list(scenario.chains.values()), elements


@pytest.mark.parametrize("solver", ONLINE)
def test_a_failed_device_is_not_replaced_beyond_the_count(solver):
    chains = [chain(f"c{n}", functions=["g"], rate="7Gbps") for n in range(3)]
    data = line(*chains, devices=[server(sites="b", count=3, capacity={"cores": 2})])
    solution, online, chains, elements = opened(data, solver)
    solution.ledger.outages.add(elements("device:server-b-2"))
    assert [online.admit(each) for each in chains] == [True, True, False]
    assert solution.ledger.cost() == 2
    solution.ledger.outages.lift(elements("device:server-b-2"))
    assert online.admit(chains[2])


@pytest.mark.parametrize("solver", ONLINE)
@pytest.mark.parametrize("target", ["link:a-b", "site:b", "domain:west"])
def test_routes_go_round_what_is_down(solver, target):
    data = square(chain(), failure_domains=[{"name": "west", "links": "b-c", "devices": "fpga"}])
    solution, online, (web,), elements = opened(data, solver)
    solution.ledger.outages.add(elements(target))
    assert online.admit(web)
    (route,) = solution.admitted["web"].bookings
    assert solution.ledger.footprint("a", route.path).isdisjoint(elements(target))


@pytest.mark.parametrize("solver", ONLINE)
def test_a_site_that_is_down_sends_nothing_even_to_itself(solver):
    solution, online, (local,), elements = opened(line(chain(to="a", functions=[])), solver)
    solution.ledger.outages.add(elements("site:a"))
    assert not online.admit(local)


def test_a_drained_device_keeps_what_it_has_and_takes_nothing_back():
    solution, online, (web, more), elements = opened(line(chain(), chain("more"), devices=[server(sites="b", count=1)]))
    assert online.admit(web)
    routes, drained = [leg.choice for leg in solution.admitted["web"].legs], elements("device:server")
    solution.ledger.outages.add(drained * 2)
    assert (online.admit(more), solution.ledger.cost()) == (False, 1)
    online.depart(web)
    assert solution.ledger.empty
    solution.ledger.outages.lift(drained)
    assert not solution.adopt(web, routes), "one cause is left"
    with solution.ledger.trial():
        solution.ledger.outages.lift(drained)
        assert solution.adopt(web, routes)
        assert not solution.ledger.empty
    assert not solution.adopt(web, routes), "the trial is undone"
    with pytest.raises(ValueError, match="was added"):
        solution.ledger.outages.lift(drained * 2)


@pytest.mark.parametrize("seed", range(20))
def test_nothing_is_booked_on_an_outage_and_the_ledger_returns_to_zero(seed):
    rng = random.Random(seed)
    solution, online, chains, elements = opened(random_scenario_with_rules(seed), ["online", "hyper"][seed % 2])
    ledger, scenario = solution.ledger, solution.ledger.inventory.scenario
    kinds = ["device", "site", *["link"] * bool(scenario.network.links), *["domain"] * bool(scenario.failure_domains)]
    for _ in range(40):
        each = rng.choice(chains)
        if rng.random() < 0.2:
            ledger.outages.add([rng.choice(elements(f"{rng.choice(kinds)}:*"))])
        elif ledger.outages.down and rng.random() < 0.2:
            ledger.outages.lift([rng.choice(list(ledger.outages.down))])
        elif each.name in solution.admitted:
            online.depart(each)
        elif online.admit(each):
            for booking in solution.admitted[each.name].bookings:
                assert ledger.footprint(each.source, booking.path).isdisjoint(ledger.outages.down)
        assert (ledger.accounts.stock["used"] <= ledger.tables.groups["count"]).all()
    for each in chains:
        online.depart(each)
    ledger.outages.lift(list(ledger.outages.down.elements()))
    assert ledger.empty
    assert not ledger.accounts.stock["used"].any()
