"""Merged and parallel graphs on the node give what the functions give in sequence."""

import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.l2 import Ether

from nfweave.lab.replay import nsh
from nfweave.lab.replay.captures import read_frames, write_capture
from nfweave.models.templates import template
from nfweave.nodes.server.process import Node
from nfweave.nodes.server.programs import configure_message, deploy_message
from tests.nodes.configs import config_of

MICRONF = {"firewall": "firewall", "monitor": "url_counter", "application": "sqli_detector"}
"""The template of each function."""
DETECTORS = {"first": "ids", "second": "ids"}

_ETHER = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
_WORDS = ("index", "news", "shop", "search", "images", "account", "cart", "help", "order", "static", "video", "blog")


@dataclass
class Graph:
    """A chain on instances of its own."""

    node: Node
    name: str
    path: int
    instances: list[str]
    forks: int

    @classmethod
    def start(cls, node, name, path, templates, settings=None, **style):
        behaviours = {f"{name}/{function}": template(each) for function, each in templates.items()}
        for instance, behaviour in behaviours.items():
            node.call("deploy", **deploy_message(instance, instance, behaviour, max_flows=4096))
        given = {f"{name}/{function}": each for function, each in (settings or {}).items()}
        config = config_of(*behaviours, settings=given, paths=(path, path + 1))
        message = configure_message(name, config, behaviours, **style)
        node.call("configure", **message)
        return cls(node, name, path, list(behaviours), sum("lanes" in step for step in message["programs"][0]["steps"]))

    def close(self):
        self.node.call("configure", chain=self.name)
        for instance in self.instances:
            self.node.call("destruct", instance=instance)

    def capture(self, folder, frames):
        path = Path(folder, f"{self.name}.pcap")
        write_capture(path, ((0, nsh.wrap(frame, self.path, n)) for n, frame in enumerate(frames)))
        return str(path)

    def counted(self, what):
        """One of the node's counters, by block type."""
        totals = Counter()
        for instance in self.node.call("stats", chains=[self.name])["chains"][self.name].values():
            for block in instance["blocks"]:
                totals[block["type"]] += block[what]
        return totals


def requests(count):
    """Each on a flow of its own. One in a hundred is an injection."""
    rng = random.Random(1)
    for n in range(count):
        query = "1+union+select+name+from+users" if n % 100 == 99 else "+".join(rng.sample(_WORDS, 2))
        text = (
            f"GET /{'/'.join(rng.sample(_WORDS, 2))}?q={query} HTTP/1.1\r\nHost: shop.example\r\n"
            "User-Agent: Mozilla/5.0 (X11; Linux x86_64)\r\nAccept: */*\r\n\r\n"
        )
        tcp = TCP(sport=1024 + n, dport=80, flags="PA")
        yield bytes(_ETHER / IP(src="10.0.0.1", dst="10.0.0.2") / tcp / text)


def detectors(node, name, path, workers, *, parallel):
    """Two intrusion detectors, each with 100 patterns of its own, and its `inspect` on one of `workers`."""
    rng = random.Random(2)

    def pattern():
        return f"(?i){rng.choice(_WORDS)}[a-z ]{{2,{rng.randint(4, 12)}}}{rng.choice(_WORDS)}\\d"

    settings = {function: {"patterns": {str(n): pattern() for n in range(100)}} for function in DETECTORS}
    graph = Graph.start(node, name, path, DETECTORS, settings, parallel=parallel)
    for instance, worker in zip(graph.instances, workers, strict=True):
        node.call("place", instance=instance, workers=[[], [], [], [worker]])
    return graph


def datagrams(count):
    """Of 1,400 bytes of words. They nearly match, which is what makes a detector work."""
    rng = random.Random(3)
    for n in range(count):
        text = " ".join(rng.choices(_WORDS, k=400))[:1400]
        yield bytes(_ETHER / IP(src="10.0.0.1", dst="10.0.0.2") / UDP(sport=1024 + n, dport=9) / text)


def outcome(graph, folder, frames):
    """The frames that left, and the alerts."""
    graph.node.call("replay", input=graph.capture(folder, frames), output=str(folder / "out.pcap"))
    alerts = [each for each in graph.node.call("alerts")["alerts"] if each["chain"] == graph.name]
    left = list(map(nsh.unwrap, read_frames(folder / "out.pcap")))
    return left, sorted((each["instance"].split("/")[1], each["key"], each["text"]) for each in alerts)


def test_each_repeated_block_of_micronfs_chain_runs_once_after_merging(node, tmp_path):
    frames, outcomes, runs = list(requests(100)), [], []
    for merge in (False, True):
        with closing(Graph.start(node, "micronf", 900_000, MICRONF, merge=merge)) as graph:
            report = {"instance": "micronf/monitor", "chain": "micronf"}
            outcomes.append((*outcome(graph, tmp_path, frames), node.call("report", **report)))
            runs.append({block: packets / len(frames) for block, packets in graph.counted("packets").items()})
    once = dict.fromkeys(["flow_key", "track_and_filter", "count_urls", "validate_url"], 1)
    assert runs[0] == once | {"parse": 3, "check_header": 3, "classify_http": 2}
    assert runs[1] == once | {"parse": 1, "check_header": 1, "classify_http": 1}
    assert outcomes[0] == outcomes[1]
    assert (len(outcomes[0][0]), len(outcomes[0][1])) == (99, 1)


def test_two_detectors_on_two_workers_find_the_same_in_parallel(node, tmp_path):
    frames = [frame.replace(b" cart ", b" cart7", 1) for frame in datagrams(20)]
    with (
        closing(detectors(node, "sequence", 900_000, (0, 0), parallel=False)) as sequence,
        closing(detectors(node, "parallel", 900_002, (0, 1), parallel=True)) as parallel,
    ):
        assert (sequence.forks, parallel.forks) == (0, 1)
        left, alerts = outcome(parallel, tmp_path, frames)
        assert (left, alerts) == outcome(sequence, tmp_path, frames)
    assert left == list(enumerate(frames))
    assert {function for function, *_ in alerts} == {"first", "second"}
