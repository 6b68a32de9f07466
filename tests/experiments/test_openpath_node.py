import pytest

from nfweave.scenarios.experiments.openpath.node import synapses


def test_accuracies_repeat_for_a_seed():
    (first,), (again,) = (synapses.accuracies(synapses.BOTS, [4], 100, 1) for _ in range(2))
    chosen, _, _, guessing = first
    assert first == again
    assert chosen > guessing


@pytest.mark.parametrize(("losses", "kept"), [({4: 0.3, 8: 0.02, 20: -0.01}, 8), ({4: 0.3, 8: 0.021}, 6372)])
def test_scaling_counts_only_a_budget_that_keeps_the_accuracy(losses, kept):
    assert synapses.scaling(losses) == 6372 / kept
