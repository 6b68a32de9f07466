"""Whatever is asked, and whatever fails, the live plan stays verified and the ledger true."""

import json
import random
from ipaddress import ip_network
from itertools import product

import pytest

import nfweave
from nfweave.models.deployment import Claim
from nfweave.models.rules import Match
from nfweave.models.service.answers import RejectedError
from nfweave.orchestrator.service import bookings, steering, views
from nfweave.orchestrator.service.claims import Claims
from nfweave.orchestrator.service.keeper import Keeper
from tests.builders import random_scenario_with_rules
from tests.service.running import Stepped

STEPS = 60


def act(service, rng, specs, number):
    books = service.books
    chains = sorted(books.records)
    parts = [
        f"device:{each.name}" for each in views.devices(books) if each.instances or each.use != "open" or each.fault
    ]
    parts += [f"link:{name}" for name in books.scenario.network.links]
    (action,) = rng.choices(
        ["create", "change", "delete", "fail", "mend", "drain", "resume", "step"], [8, 5, 2, 2, 2, 1, 1, 8]
    )
    if action == "create":
        service.create(rng.choice(specs) | {"match": {"src": f"10.{number}.0.0/16"}})
    elif action == "change" and chains:
        other = rng.choice(specs)
        keys = rng.sample(["rate", "reverse_rate", "max_latency", "min_availability", "to", "functions", "traffic"], 2)
        service.do(bookings.change, rng.choice(chains), {key: other[key] for key in keys})
    elif action == "delete" and chains:
        service.do(bookings.delete, rng.choice(chains))
    elif action == "fail":
        part = rng.choice([*parts, *(f"site:{name}" for name in books.scenario.network.sites)])
        service.do(steering.inject, part, rng.choice(["down", "down", "refuse", "reboot"]))
    elif action == "mend" and (faulty := [name for name, each in books.parts.items() if each.fault]):
        service.do(steering.inject, rng.choice(faulty), None)
    elif action in ("drain", "resume") and parts:
        service.do(getattr(steering, action), rng.choice(parts))
    else:
        service.now += rng.choice([0, 0.5, 2])
        service.reconciler.step()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow_after(3)
def test_the_live_plan_stays_verified(database, seed):
    seed += 100 * database.is_sqlite
    rng, scenario = random.Random(seed), random_scenario_with_rules(seed)
    specs, service = json.loads(json.dumps(scenario["chains"])), Stepped(database, scenario | {"chains": []})
    for number in range(STEPS):
        try:
            act(service, rng, specs, number)
        except (RejectedError, nfweave.InputError):
            continue
        assert service.faults() == []
    for name in [name for name, each in service.books.parts.items() if each.fault]:
        service.do(steering.inject, name, None)
    service.settle(6)
    assert nfweave.verify(*views.live_plan(Keeper(database).current())) == []
    assert not any(each.down for each in service.books.parts.values())
    for chain_id in list(service.books.records):
        service.do(bookings.delete, chain_id)
    service.settle()
    ledger = service.books.ledger
    assert (service.books.records, any(ledger.users), ledger.accounts.curves.any(), ledger.pools) == (
        {},
        False,
        False,
        {},
    )
    assert {each.state for each in service.rows("operations")} <= {"succeeded", "failed"}


@pytest.mark.parametrize("seed", range(5))
def test_claims_meet_exactly_when_some_packet_fits_both(seed):
    rng, claims, taken = random.Random(seed), Claims(), {}
    prefixes = [
        None,
        "10.0.0.0/30",
        "10.0.0.0/31",
        "10.0.0.2/32",
        "10.0.0.3/32",
        "2001:db8::/127",
        "2001:db8::1/128",
        "2001:db8::/128",
    ]
    addresses = [each for block in ("10.0.0.0/30", "2001:db8::/127") for each in ip_network(block)]
    packets = [each for each in product(addresses, addresses, (6, 17), (80, 81)) if each[0].version == each[1].version]

    def fitting(match):
        return {
            (src, dst, proto, port)
            for src, dst, proto, port in packets
            if src in (match.src or [src]) and dst in (match.dst or [dst]) and match.proto in (None, proto)
            if not match.dst_port or match.dst_port[0] <= port <= match.dst_port[1]
        }

    for number in range(150):
        src, dst = rng.choice(prefixes), rng.choice(prefixes)
        dst = None if src and dst and (":" in src) != (":" in dst) else dst
        match = Match(src=src, dst=dst, proto=rng.choice([None, 6, 17]), dst_port=rng.choice([None, 80, 81, "80-81"]))
        claim = Claim("a", match, reverse=False)
        rival = claims.rival(str(number), [claim])
        assert bool(rival) == any(fitting(match) & each for each in taken.values())
        if rival:
            claims.put(rival[0], ())
            del taken[rival[0]]
        else:
            claims.put(str(number), [claim])
            taken[str(number)] = fitting(match)
