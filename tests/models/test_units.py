import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfweave.models.errors import BadValueError
from nfweave.models.readers.numbers import decimal_mark, plain_number
from nfweave.models.units import LENGTH, PACKET_RATE, RATE, TIME, parse_fraction


@pytest.mark.parametrize(
    "text", ["2Gbps", "2 Gbit/s", "2 gbps", "2GBPS", "2000 Mb/s", "2e9bps", "0.002Tbps", "2\u00a0Gbps"]
)
def test_rates_in_their_usual_spellings(text):
    assert RATE.parse(text) == 2 * 10**9


@pytest.mark.parametrize("text", ["500us", "500 µs", "500μs", "0.5 ms", ".5ms", "500000ns", "5e-4 s", "500 usec"])
def test_times_in_their_usual_spellings(text):
    assert TIME.parse(text) == 500_000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2", "has no unit"),
        ("2G", "not a unit"),
        ("2GB/s", "counts bytes"),
        ("2MBps", "counts bytes"),
        ("2ms", "not a unit of rate"),
        ("-1Gbps", "negative"),
        ("1,5Gbps", "decimal point"),
        ("1e99Gbps", "too large"),
        ("nan", "not a rate"),
    ],
)
def test_a_doubtful_rate_is_refused(text, words):
    with pytest.raises(BadValueError, match=words):
        RATE.parse(text)


def test_a_fraction_may_be_a_percentage():
    assert parse_fraction("99.99%") == parse_fraction("99.99 %") == parse_fraction(0.9999) == 0.9999
    with pytest.raises(BadValueError, match=r"did you mean 99\.9%"):
        parse_fraction("99.9")


@given(st.sampled_from([RATE, TIME, PACKET_RATE, LENGTH]), st.data())
def test_what_is_written_is_read_back_exactly(dimension, data):
    amount = data.draw(st.integers(0, dimension.most))
    assert dimension.parse(dimension.write(amount)) == amount


@given(st.text("0123456789.,eE+- Gbpsµ/%٣", max_size=14))
def test_any_text_is_a_rate_in_range_or_a_clear_error(text):
    with contextlib.suppress(BadValueError):
        assert 0 <= RATE.parse(text) <= RATE.most


@given(
    st.integers(0, 10**9),
    st.integers(0, 99),
    st.sampled_from([(",", "."), (".", ","), (" ", ","), ("", ","), ("'", ".")]),
)
def test_grouped_numbers_are_read_in_any_convention(whole, cents, marks):
    text = f"{whole:_}".replace("_", marks[0]) + f"{marks[1]}{cents:02} Mbps"
    assert plain_number(text, decimal_mark([text]), point_is_decimal=False) == f"{whole}.{cents:02} Mbps"
