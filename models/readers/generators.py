"""Data-centre fabrics. Each site is a switch, drawn in tiers."""

from itertools import product

from nfweave.models.readers.source import Source, SourceLink


def _tier(source: Source, names: list[str], height: float) -> None:
    for index, name in enumerate(names):
        source.sites[name] = ((index + 0.5) / len(names), height)


def fat_tree(k: int) -> Source:
    """k pods of k/2 edge and k/2 aggregation switches, under (k/2)^2 core switches."""
    source = Source("fat-tree", geographic=False)
    half = k // 2
    places = list(product(range(1, k + 1), range(1, half + 1)))
    _tier(source, [f"edge-{pod}-{index}" for pod, index in places], 0.0)
    _tier(source, [f"agg-{pod}-{index}" for pod, index in places], 0.2)
    _tier(source, [f"core-{index + 1}" for index in range(half * half)], 0.5)
    for (pod, index), other in product(places, range(1, half + 1)):
        source.add_link(SourceLink((f"edge-{pod}-{other}", f"agg-{pod}-{index}")))
        source.add_link(SourceLink((f"agg-{pod}-{index}", f"core-{(index - 1) * half + other}")))
    return source


def leaf_spine(leaves: int, spines: int) -> Source:
    source = Source("leaf-spine", geographic=False)
    lower = [f"leaf-{index + 1}" for index in range(leaves)]
    upper = [f"spine-{index + 1}" for index in range(spines)]
    _tier(source, lower, 0.0)
    _tier(source, upper, 0.4)
    for leaf, spine in product(lower, upper):
        source.add_link(SourceLink((leaf, spine)))
    return source
