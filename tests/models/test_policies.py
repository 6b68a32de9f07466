"""Policies order a chain or say why they cannot, and branches share out its traffic."""

from fractions import Fraction
from itertools import combinations, permutations
from random import Random

import pytest
from pydantic import ValidationError

from nfweave.models.errors import BadValueError
from nfweave.models.policies import MAX_POLICIES, Branch, Policy, arrange, shares, variants


def order(names):
    return Policy(order=list(names))


def pin(function, at):
    return Policy(position={"function": function, "at": at})


def branch(source, to, share="10%", label="bad"):
    return Branch.model_validate({"from": source, "label": label, "to": list(to), "share": share})


@pytest.mark.parametrize(
    ("listed", "policies", "branches", "arranged"),
    [
        ("abca", [], [], "abca"),
        ("abcd", [order("ad")], [], "abcd"),
        ("abcd", [order("cb")], [], "acbd"),
        ("abcd", [Policy(priority=["b", "a"])], [], "bacd"),
        ("abcd", [pin("c", "first"), pin("a", "last")], [], "cbda"),
        ("abcde", [order("ea"), order("eb")], [], "eabcd"),
        ("abca", [order("cb")], [], "acba"),
        ("abc", [], [branch("b", "a")], "bac"),
        ("a", [pin("a", "first"), pin("a", "last")], [], "a"),
    ],
)
def test_the_listed_order_changes_no_more_than_it_must(listed, policies, branches, arranged):
    assert arrange(list(listed), policies, branches) == tuple(arranged)


def test_no_order_that_satisfies_the_policies_is_nearer():
    def swaps(names):
        return sum(one > other for one, other in combinations(names, 2))

    random, names = Random(1), list("abcdef")
    for _ in range(40):
        pairs = random.sample(list(combinations(random.sample(names, 6), 2)), 4)
        allowed = [each for each in permutations(names) if all(each.index(a) < each.index(b) for a, b in pairs)]
        arranged = arrange(names, [order(pair) for pair in pairs], [])
        assert arranged in allowed
        assert swaps(arranged) == min(map(swaps, allowed))


def test_the_longest_chain_is_arranged():
    names = [f"f{number}" for number in range(32)]
    assert arrange(names, [pin("f31", "first"), pin("f0", "last")], []) == ("f31", *names[1:31], "f0")


@pytest.mark.parametrize(
    ("policies", "branches", "at", "named"),
    [
        (
            [order("ab"), order("ad"), Policy(priority=["b", "c"]), order("ca")],
            [],
            ("policies", 3),
            ["order (c before a)", "because of order (a before b) and priority (b over c)"],
        ),
        ([pin("a", "first"), pin("b", "first")], [], ("policies", 1), ["position (a first)", "position (b first)"]),
        ([pin("a", "first"), pin("a", "last")], [], ("policies", 1), ["position (a first)", "position (a last)"]),
        ([pin("a", "last")], [branch("a", "b")], ("policies", 0), ["position (a last)", "a sends 'bad' to b"]),
        ([order("az")], [], ("policies", 0), ["'z', which is not among"]),
        ([order("aba")], [], ("policies", 0), ["'a', more than once"]),
        ([order("ae")], [], ("policies", 0), ["'e', which the chain lists more than once"]),
        ([order("ab")] * (MAX_POLICIES + 1), [], ("policies",), ["too many"]),
        ([], [branch("a", "a")], ("branches", 0), ["more than once"]),
        ([], [branch("a", "b"), branch("b", "a")], ("branches", 1), ["a sends", "b sends"]),
        ([], [branch("a", "b"), branch("a", "c")], ("branches", 1), ["has the label of"]),
        ([], [branch("a", "c"), branch("b", "c")], ("branches", 1), ["'c' is on both"]),
        ([], [branch("a", "b", "60%"), branch("a", "c", "41%", "odd")], ("branches", 1, "share"), ["101%", "'odd'"]),
    ],
)
def test_a_contradiction_names_the_rules_in_conflict(policies, branches, at, named):
    with pytest.raises(BadValueError) as caught:
        arrange(list("abcdee"), policies, branches)
    assert caught.value.at == at
    assert all(text in caught.value.cause for text in named), caught.value.cause


@pytest.mark.parametrize("written", [{}, {"order": ["a", "b"], "priority": ["a", "b"]}, {"order": ["a"]}])
def test_a_policy_is_one_whole_rule(written):
    with pytest.raises(ValidationError):
        Policy.model_validate(written)


def test_a_branch_within_a_branch_takes_a_share_of_a_share():
    branches = [branch("b", "d", "50%"), branch("a", "bc")]
    assert shares("abcde", branches) == (1, Fraction(1, 10), Fraction(1, 10), Fraction(1, 20), 1)
    assert variants("abcde", branches) == [
        (Fraction(9, 10), (0, 4)),
        (Fraction(1, 20), (0, 1, 2, 4)),
        (Fraction(1, 20), (0, 1, 2, 3, 4)),
    ]


def test_branches_that_take_everything_leave_no_default_way():
    branches = [branch("a", to, share, to) for to, share in zip("bcd", ("10%", "0.2", "70%"), strict=True)]
    assert [passed for _, passed in variants(arrange("abcd", [], branches), branches)] == [(0, 1), (0, 2), (0, 3)]


def test_ways_add_up_to_the_shares_and_are_limited_in_number():
    names = "aAbBcCdDeEfFgG"
    branches = [branch(name, name.upper()) for name in "abcdefg"]
    ways = variants(names, branches[:6])
    assert len(ways) == 64
    assert shares(names, branches[:6]) == tuple(sum(p for p, passed in ways if at in passed) for at in range(14))
    with pytest.raises(BadValueError, match="more than 64 ways"):
        arrange(names, [], branches)
