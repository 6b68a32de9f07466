"""SLA history, from probes to reports, on both databases."""

import random

import numpy as np
import pytest
from sqlalchemy import event, func, select

from nfweave.models.deployment import Probes
from nfweave.orchestrator.service.history import KEPT_SECONDS, Recorder, expire, sla_report
from nfweave.orchestrator.store.spans import DAY, HOUR
from nfweave.orchestrator.store.tables import spans

T = 20_000 * DAY
UP, DOWN = Probes(4, [100.0] * 4), Probes(4, [])


def run(database, seconds, probes_at, interval=1, recorder=None):
    recorder = recorder or Recorder()
    for second in seconds:
        recorder.record(T + second, {"web": probes_at(second)}, interval)
    with database.writing() as connection:
        recorder.flush(connection, T + second, everything=True)


def report(database, start, end, chain="web"):
    with database.reading() as connection:
        return sla_report(connection, chain, T + start, T + end)


def outages(seen):
    return [(each.start.timestamp() - T, each.end.timestamp() - T) for each in seen.outages]


def rows(database):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(spans))


def aged(database, now):
    with database.writing() as connection:
        expire(connection, T + now)


def test_time_without_measurements_is_unknown(database):
    run(database, [*range(1, 31), *range(71, 101)], lambda second: Probes(0, []) if second > 90 else UP)
    seen = report(database, 0, 100)
    assert (seen.measured_seconds, seen.unknown_seconds, seen.availability, seen.loss) == (50, 50, 1, 0)
    assert [point.availability for point in seen.series] == [1] * 30 + [None] * 40 + [1] * 20 + [None] * 10
    for empty in (report(database, 40, 60), report(database, 0, 20, "other")):
        assert (empty.availability, empty.p99_us, empty.loss, empty.unknown_seconds) == (None, None, None, 20)
    assert report(database, 9, 5).series == []


def test_outages_have_exact_ends_and_a_stray_loss_is_none(database):
    run(database, range(1, 101), lambda at: DOWN if 17 < at <= 43 else Probes(4, [100.0] * (4 - (at == 60))))
    seen = report(database, 0, 100)
    assert outages(seen) == [(17, 43)]
    assert (seen.availability, seen.loss, seen.probes) == (0.74, 105 / 400, 400)
    assert outages(report(database, 20.5, 30)) == [(20.5, 30)]


def test_a_late_probe_leaves_no_gap(database):
    run(database, [1, 2.3, 4.2, 5, 4, 6], lambda _: UP)
    assert report(database, 0, 6).unknown_seconds == 0


def test_ageing_keeps_the_percentile_the_outages_and_the_gaps(database):
    rng = random.Random(1)
    seconds = [second for second in range(300, 3 * DAY + 1, 300) if not 9000 < second < 12_000]
    # One bad hour holds the tail, which an average of percentiles would hide.
    probes = {at: [rng.lognormvariate(7 if at // HOUR == 30 else 5, 0.3) for _ in range(9)] for at in seconds}
    probes |= {at: [] for at in seconds if DAY - 600 < at <= DAY + 900}
    run(database, seconds, lambda at: Probes(9, probes[at]), interval=300)
    fresh, counts = report(database, 0, 3 * DAY), []
    everything = [latency for each in probes.values() for latency in each]
    assert fresh.p99_us == pytest.approx(np.quantile(everything, 0.99, method="inverted_cdf"), rel=0.005)
    assert (outages(fresh), fresh.unknown_seconds) == ([(DAY - 600, DAY + 900)], 2700)
    for now in (DAY, 4 * DAY, 7 * DAY + 5 * HOUR, 7 * DAY + 6 * HOUR, 8.5 * DAY, 11 * DAY, KEPT_SECONDS):
        aged(database, now)
        counts.append(rows(database))
        assert report(database, 0, 3 * DAY).model_dump(exclude={"series"}) == fresh.model_dump(exclude={"series"})
    assert counts == sorted(counts, reverse=True)
    assert counts[1] < 80
    assert counts[-1] == 6
    assert len(report(database, -KEPT_SECONDS, 3 * DAY).series) <= 101
    aged(database, KEPT_SECONDS + 3 * DAY + 1)
    assert rows(database) == 0


def test_no_time_counts_twice_when_the_lease_moves(database):
    deposed = Recorder()
    run(database, range(1, 26), lambda _: UP, recorder=deposed)
    run(database, np.arange(20.5, 60).tolist(), lambda _: UP)
    run(database, range(26, 34), lambda _: UP, recorder=deposed)
    for now in (60, DAY, 9 * DAY):
        aged(database, now)
        assert report(database, 0, 60).measured_seconds == 59.5


def test_what_a_failed_transaction_held_is_written_again(database):
    recorder = Recorder()
    for second, probes in enumerate([UP, DOWN, UP], 1):
        recorder.record(T + second, {"web": probes}, 1)
    with database.writing() as connection:
        recorder.flush(connection, T + 3)
        connection.rollback()
    assert rows(database) == 0
    with database.writing() as connection:
        recorder.flush(connection, T + 4)
    assert outages(report(database, 0, 3)) == [(1, 2)]


def test_many_chains_take_turns_but_news_is_written_at_once(database):
    recorder, written = Recorder(), []
    probes = {f"chain-{number}": UP for number in range(2000)}

    @event.listens_for(database.engine, "before_execute")
    def note(connection, statement, many, one, options):
        written.append(len(many))

    def tick(second, probes):
        written.clear()
        recorder.record(T + second, probes, 2)
        with database.writing() as connection:
            recorder.flush(connection, T + second)
        return sum(written)

    assert tick(2, probes) == 2000
    assert all(300 < tick(second, probes) < 500 for second in range(4, 12, 2))
    tick(12, probes | {"new": UP, "chain-7": DOWN})
    assert report(database, 0, 12, "new").measured_seconds == 2
    assert outages(report(database, 0, 12, "chain-7")) == [(10, 12)]
    for second in (30, 50):
        tick(second, {})
    assert all(report(database, 0, 50, name).measured_seconds == 12 for name in list(probes)[:20])
    assert not recorder._tracks
