"""The service-graph compiler: from a chain's functions to the blocks that a data plane runs.

Whatever it emits gives the packets, counters and alerts of the functions run one after another.

    nodes         each function's blocks, for one direction of traffic
    hazards       whether two runs of blocks may share a packet, and whether that takes a header copy
    merging       which blocks repeat work that is already done
    stages        the blocks that are left, as stages of parallel lanes with edges between them
    compiler      the entry points
    structure     the result, as plain data
"""

from nfweave.solvers.graph.compiler import compile_graph, merge, outline
from nfweave.solvers.graph.structure import Edge, Label, Lane, Node, Outline, Pipeline, ServiceGraph, Stage

__all__ = [
    "Edge",
    "Label",
    "Lane",
    "Node",
    "Outline",
    "Pipeline",
    "ServiceGraph",
    "Stage",
    "compile_graph",
    "merge",
    "outline",
]
