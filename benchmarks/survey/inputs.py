"""Inputs that are drawn from a seed, so that nothing was tuned to them. The large is twenty times the small."""

import json
import math
from itertools import combinations
from pathlib import Path
from random import Random
from typing import NamedTuple

import networkx as nx
import yaml

from nfweave.lab.conformance.cases.common import DATAGRAM
from nfweave.lab.hypervisor import over_ethernet
from nfweave.lab.replay.captures import write_capture

SERVICES = (
    ["firewall", "nat"],
    ["firewall", "ids"],
    ["rate_limiter", "firewall", "monitor"],
    ["firewall", "syn_flood_detector", "ids", "monitor"],
)
GROWTH = 20


class Size(NamedTuple):
    sites: int
    chains: int
    packets: int
    tables: int
    entries: int
    runs: int


SIZES = {"small": Size(12, 50, 10_000, 2, 500, 2), "large": Size(60, 1000, 200_000, 40, 10_000, 40)}
WARM_UP = Size(4, 4, 2000, 1, 1, 1)


def without(chain, *keys):
    return {key: value for key, value in chain.items() if key not in keys}


class Inputs:
    """Writes its files into the folder."""

    def __init__(self, folder: Path, size: Size, seed: int):
        self.folder, self.size, self._seed = folder, size, seed
        self._random = Random(seed)
        self.sites = [f"site-{number}" for number in range(size.sites)]
        folder.mkdir(parents=True, exist_ok=True)
        self.network = {"name": "survey", "topology": self._topology(), "devices": self._devices()}
        self.document = self.network | {"chains": [self.chain(number) for number in range(size.chains)]}
        self.scenario = self.write("scenario.yaml", self.document)
        self.link = "link-0"

    def write(self, name, content):
        text = content if isinstance(content, str) else (json.dumps if name.endswith("json") else yaml.dump)(content)
        (path := self.folder / name).write_text(text)
        return path

    def chain(self, number):
        random = Random(f"{self._seed} {number}")
        source, target = random.sample(self.sites, 2)
        functions, block = list(random.choice(SERVICES)), f"{number >> 8}.{number & 255}"
        return {
            "name": f"chain-{number}",
            "from": source,
            "to": target,
            "functions": functions,
            "rate": f"{min(round(random.lognormvariate(5, 1)) + 1, 4000)}Mbps",
            "max_latency": f"{random.choice([8, 12, 20])}ms",
            "match": {"src": f"10.{block}.0/24", "dst": "198.51.100.0/24"},
            **({"min_availability": "99.99%"} if random.random() < 0.05 else {}),
            **({"config": {"nat": {"public": f"100.64.{block}"}}} if "nat" in functions else {}),
        }

    def day(self):
        """As many chains come and go as the scenario has, while a link and some servers fail."""
        workload = {"arrivals": f"{self.size.chains / 4}/h", "lifetime": {"exponential": "1h"}}
        workload |= {"functions": SERVICES[0], "rate": {"uniform": ["50Mbps", "500Mbps"]}, "max_latency": "20ms"}
        timeline = {"duration": "4h", "events": [{"at": "01:00", "fail": f"link:{self.link}", "for": "1h"}]}
        timeline["failures"] = [{"of": "device:server", "mtbf": "7d", "mttr": "1h"}]
        return self.write("day.yaml", self.network | {"workload": workload, "timeline": timeline})

    def study(self):
        """Its runs are each of one small scenario."""
        scenario = Inputs(self.folder / "swept", Size(8, 20, 0, 0, 0, 0), self._seed).scenario
        demands = [round(1 + 0.1 * step, 1) for step in range(self.size.runs)]
        study = {"scenarios": [str(scenario)], "parameters": {"demand": demands}, "solvers": ["online"]}
        return self.write("study.yaml", study | {"simulate": False})

    def capture(self, name, sizes=(64, 200, 600, 1400)):
        """Of flows that fit the first chain, with twenty packets each on average."""
        random, path = Random(f"{self._seed} {name}"), self.folder / f"{name}.pcap"
        flows = [
            DATAGRAM.but(
                src=f"10.0.0.{random.randrange(1, 255)}",
                dst=f"198.51.100.{random.randrange(1, 255)}",
                src_port=random.randrange(1024, 65536),
                payload=bytes(random.choice(sizes) - 42),
            ).build()
            for _ in range(self.size.packets // 20)
        ]
        write_capture(path, ((100_000 * number, random.choice(flows)) for number in range(self.size.packets)))
        return path

    def replayed(self):
        first = self.chain(0) | {"functions": SERVICES[0], "config": {"nat": {"public": "203.0.113.0/24"}}}
        return self.write("replayed.yaml", self.network | {"chains": [first]})

    def program(self):
        """P4 source. Its first table, `t0`, has room for `entries`."""
        random, tables, applied = Random(self._seed), [], []
        for number in range(self.size.tables):
            field = random.choice(["src", "dst"])
            key = "hdr.ethernet.src: exact" if number == 0 else f"hdr.ethernet.{field}: ternary; meta.word: exact"
            tables.append(
                f"action a{number}(bit<48> value) {{ hdr.ethernet.{field} = value; meta.word = meta.word + 1; }}\n"
                f"table t{number} {{ key = {{ {key}; }} actions = {{ a{number}; NoAction; }} "
                f"size = {64 if number else 2 * self.size.entries}; }}\n"
            )
            applied.append(f"if (hdr.ethernet.ether_type != {random.randrange(1 << 16)}) {{ t{number}.apply(); }}\n")
        return over_ethernet("".join(applied), "".join(tables))

    def entries(self):
        sources = Random(self._seed).sample(range(1, 1 << 48), self.size.entries)
        return [{"match": {"src": each}, "action": "a0", "params": {"value": 1}} for each in sources]

    def _topology(self):
        """Sites lie at random in a square of 600 km. The shortest links are added until none is a bridge."""
        places = {name: (self._random.uniform(0, 600), self._random.uniform(0, 600)) for name in self.sites}
        lengths = {(a, b): math.dist(places[a], places[b]) for a, b in combinations(places, 2)}
        graph = nx.minimum_spanning_tree(nx.Graph((*pair, {"weight": km}) for pair, km in lengths.items()))
        for a, b in sorted(lengths, key=lengths.get):
            if not any(a in part and b in part for part in nx.k_edge_components(graph, 2)):
                graph.add_edge(a, b)
            if not nx.has_bridges(graph):
                break
        links = [
            {"name": f"link-{n}", "between": [a, b], "latency": f"{5 * math.dist(places[a], places[b]) + 5:.0f}us"}
            for n, (a, b) in enumerate(graph.edges)
        ]
        return {"sites": self.sites, "links": links, "link_capacity": "400Gbps", "link_availability": "99.95%"}

    def _devices(self):
        def some(share):
            return self._random.sample(self.sites, max(2, round(share * len(self.sites))))

        server = {"name": "server", "sites": some(0.6), "count": 4, "cost": 8000, "capacity": {"cores": 32}}
        kinds = [
            server | {"throughput": "100Gbps"},
            {"name": "fpga", "sites": some(0.2), "cost": 7000, "throughput": "100Gbps"},
            {"name": "p4", "sites": some(0.05), "cost": 15000},
        ]
        return [each | {"availability": "99.9%"} for each in kinds]
