"""Chains to compile: written out, or drawn at random."""

from dataclasses import dataclass, field
from functools import cached_property
from random import Random

from nfweave.models.blocks import Behaviour, template_data
from nfweave.models.errors import BadValueError
from nfweave.models.policies import Branch, Policy, arrange
from nfweave.models.templates import template
from nfweave.solvers.graph import compile_graph, merge, outline
from tests.solvers.graph.interpreter import BrokenGraphError, Compiled, Sequential, true_blocks

CATALOGUE = {name: template(name) for name in template_data()["functions"]}

# Few fields, so that blocks often meet on one. Between them they fall under both checksums, one and none.
FIELDS = ["src", "ttl", "dscp", "dst_port", "eth_dst", "ip_checksum", "payload"]


@dataclass
class Case:
    functions: tuple
    behaviours: dict
    branches: tuple = ()
    configs: dict = field(default_factory=dict)
    hosts: list | None = None

    @property
    def arguments(self):
        return self.functions, self.behaviours, self.branches, self.configs

    @cached_property
    def blocks(self):
        return {name: true_blocks(self.behaviours[name]) for name in self.functions}

    def outline(self):
        return outline(*self.arguments)

    def placed(self, hosts=None):
        return merge(compile_graph(*self.arguments), hosts or self.hosts or ["server"] * len(self.functions))

    def agrees(self, graph, flows=range(12)):
        """Whether the graph gives the packets, counters and alerts of the sequential chain."""
        try:
            return Compiled(self, graph, Random(0)).run(flows) == Sequential(self).run(flows)
        except BrokenGraphError:
            return False


def chain(*functions, branches=(), configs=None, **own):
    """A chain of the catalogue's functions and of those given as keywords."""
    behaviours = CATALOGUE | {name: Behaviour.model_validate(written) for name, written in own.items()}
    return Case(functions, behaviours, tuple(map(Branch.model_validate, branches)), configs or {})


def random_case(random):
    """Functions are drawn from one small stock of blocks, so that many have work in common."""
    checks = [random_check(random, f"check{number % 3}") for number in range(4)]
    behaviours = {f"f{number}": random_behaviour(random, checks) for number in range(random.randint(2, 6))}
    if random.random() < 0.15:
        behaviours |= {name: CATALOGUE[name] for name in random.sample(sorted(CATALOGUE), 3)}
    names = list(behaviours)
    random.shuffle(names)
    policies, branches = [], []
    for rules, rule in random_rules(random, behaviours, policies, branches):
        rules.append(rule)
        try:
            arrange(names, policies, branches)
        except BadValueError:
            rules.pop()
    functions = list(arrange(names, policies, branches))
    again = random.choice(names)
    if random.random() < 0.2 and not any(again in (branch.source, *branch.to) for branch in branches):
        functions.insert(functions.index(again), again)
    hosts = ["a"]
    while len(hosts) < len(functions):
        hosts.append(hosts[-1] if random.random() < 0.75 else random.choice(["a", "b", None]))
    configs = {name: {"rules": [random.randrange(2)]} for name in names if random.random() < 0.5}
    return Case(tuple(functions), behaviours, tuple(branches), configs, hosts)


def random_rules(random, behaviours, policies, branches):
    names = list(behaviours)
    for source, behaviour in behaviours.items():
        for label in behaviour.labels:
            if random.random() < 0.6:
                to = random.sample(names, random.randint(1, 2))
                yield branches, Branch.model_validate({"from": source, "label": label, "to": to, "share": "25%"})
    for _ in range(random.randrange(3)):
        pair = random.sample(names, 2)
        position = {"function": pair[0], "at": random.choice(["first", "last"])}
        yield policies, Policy(**random.choice([{"order": pair}, {"priority": pair}, {"position": position}]))


def random_check(random, name):
    """A block that writes nothing. Most can be merged; those that count or alert only look as if they could."""
    return {
        "type": name,
        "reads": random.sample(FIELDS, random.randrange(3)),
        "drops": random.random() < 0.4,
        "alerts": random.random() < 0.1,
        "state": ["hits"] if random.random() < 0.1 else [],
        "configured": random.random() < 0.3,
        "config": {"mode": random.choice("xy")},
    }


def random_access(random):
    return {
        "reads": random.sample(FIELDS, random.randrange(2)),
        "writes": random.sample([*FIELDS, *FIELDS, "length"], random.choice([0, 0, 1, 1, 2])),
        "reshapes": random.random() < 0.03,
        "drops": random.random() < 0.15,
        "alerts": random.random() < 0.15,
        "direction": random.choice(["both", "both", "forward", "reverse"]),
    }


def random_behaviour(random, checks):
    labels = ["red", "blue"] if random.random() < 0.25 else []
    form = random.random()
    if form < 0.05:
        return Behaviour(labels=labels)
    if form < 0.2:
        actions = random_access(random) | {"stateful": random.random() < 0.5}
        return Behaviour(actions=actions, labels=[] if actions["direction"] == "reverse" else labels)
    blocks = [dict(check) for check in checks[: random.randrange(3)]]
    for _ in range(random.randint(1, 3)):
        if random.random() < 0.4:
            block = dict(random.choice(checks))
        else:
            block = random_access(random) | {"type": "work", "state": random.choice([[], [], ["a"], ["b"]])}
        ready = [earlier["type"] for earlier in blocks if earlier["type"] != "work"]
        if ready and random.random() < 0.5:
            block["uses"] = random.choice(ready)
        blocks.append(block | {"cost": random.randint(1, 9)})
    if labels:
        judge = {"type": "judge", "reads": random.choice(FIELDS), "gives_label": True}
        blocks.insert(random.randint(0, len(blocks)), judge)
    return Behaviour(blocks=blocks, labels=labels)
