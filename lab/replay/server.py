"""The DPDK node as a target for replays and the conformance suite."""

import sys
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nfweave.lab.replay import nsh
from nfweave.lab.replay.captures import read_frames, write_capture
from nfweave.lab.replay.targets import CaptureError, Packet, Played, Tally, Trial
from nfweave.models.abilities import ABILITIES
from nfweave.models.blocks import template_data
from nfweave.models.errors import BadValueError, Fault, InputError
from nfweave.models.flow_pages import Records
from nfweave.models.flows import BRANCH_MEMORY, FlowKey, FlowRecord
from nfweave.models.names import unique_names
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.files import opened
from nfweave.models.rules import Match
from nfweave.nodes.server.build import build
from nfweave.nodes.server.process import Node, NodeGoneError, NodeRefusedError
from nfweave.nodes.server.programs import Message, branch_memory, configure_message, deploy_message
from nfweave.nodes.server.records import migration, pages_in

_numbers = count(1)
_MEMORY = "(branches)"


class ServerRig:
    """A trial as one chain on a node, which other rigs may share. It raises what the node and the settings raise."""

    def __init__(
        self,
        node: Node,
        trial: Trial,
        *,
        shards: int = 1,
        beside: "ServerRig | None" = None,
        style: Mapping[str, bool] | None = None,
    ) -> None:
        """With `beside`, the chain runs on that rig's instances. `style` may turn off `merge` and `parallel`."""
        number = next(_numbers)
        self.node, self.trial, self.chain = node, trial, f"trial-{number}"
        self.paths = 2 * number, 2 * number + 1
        """Forward and reverse."""
        prefix = (beside or self).chain
        self.instances = {name: f"{prefix}/{place}" for place, name in enumerate(unique_names(trial.functions, ()))}
        """By function. A function's second use in the chain has a number after its name."""
        self._functions = dict(zip(self.instances.values(), trial.functions, strict=True))
        self._memory = f"{prefix}/branches"
        self._shards, self._borrowed, self._style = shards, beside is not None, style or {}
        self._deployed: list[str] = []
        self._lost_before = Counter(node.call("stats", chains=[])["drops"])

    def start(self) -> None:
        wanted = {name: (function, self.trial.behaviours[function]) for name, function in self._functions.items()}
        if self.trial.branches or any(self.trial.edges):
            wanted[self._memory] = BRANCH_MEMORY, branch_memory()
        for name, (function, behaviour) in () if self._borrowed else wanted.items():
            message = deploy_message(name, function, behaviour, max_flows=self.trial.flows, shards=self._shards)
            self.node.call("deploy", **message)
            self._deployed.append(name)
        self.configure(self.trial.configs)

    def leave(self) -> None:
        self.node.call("configure", chain=self.chain)

    def close(self) -> None:
        self.leave()
        while self._deployed:
            self.node.call("destruct", instance=self._deployed.pop())

    def configure(self, configs: Mapping[str, object]) -> None:
        self.node.call("configure", **self.message(configs))

    def message(self, configs: Mapping[str, object]) -> Message:
        trial = self.trial
        config = trial.chain_config(self._functions, self.paths, configs)
        behaviours = {name: trial.behaviours[function] for name, function in self._functions.items()}
        message = configure_message(self.chain, config, behaviours, **self._style)
        if BRANCH_MEMORY in message["roles"]:
            message["roles"][self._memory] = message["roles"].pop(BRANCH_MEMORY)
            for program in message["programs"]:
                self._rename_memory(program["steps"])
        return message

    def _rename_memory(self, steps: list[Message]) -> None:
        """A shard's clock never goes back, so trials cannot share an instance."""
        for step in steps:
            if step.get("instance") == BRANCH_MEMORY:
                step["instance"] = self._memory
            for lane in step.get("lanes", ()):
                self._rename_memory(lane["steps"])

    def send(self, packets: Sequence[Packet]) -> list[bytes | None]:
        left: list[bytes | None] = [None] * len(packets)
        for number, frame in self.exchange(packets):
            left[number] = frame
        return left

    def exchange(self, packets: Sequence[Packet]) -> list[tuple[int, bytes]]:
        """The frames that left, in that order, each with its place among `packets`."""
        with TemporaryDirectory(prefix="nfweave-") as folder:
            capture, output = Path(folder, "in.pcap"), Path(folder, "out.pcap")
            self.write(capture, packets)
            self.node.call("replay", input=str(capture), output=str(output))
            return list(map(nsh.unwrap, read_frames(output)))

    def write(self, capture: Path, packets: Sequence[Packet]) -> None:
        wrapped = ((each.time, nsh.wrap(each.frame, self.paths[each.reverse], n)) for n, each in enumerate(packets))
        write_capture(capture, wrapped)

    def play(self, capture: Path, output: Path, forward: Sequence[Match] | None, progress: Progress = silent) -> Played:
        classes = [{"match": match.model_dump(mode="json"), "path": self.paths[0]} for match in forward or ()]
        self.node.call("classify", classes=classes, otherwise=self.paths[forward is not None])
        try:
            done = self.node.call("replay", input=str(capture.absolute()), output=str(output.absolute()))
        except NodeRefusedError as error:
            raise CaptureError(str(error), in_output=str(error).startswith("the output")) from None
        finally:
            with suppress(NodeGoneError):
                self.node.call("classify")
        return Played(done["read"], done["written"], done["replies"])

    def stats(self, *, branches: bool = False) -> dict[str, Any]:
        """By function: its `flows`, and its `blocks` with their counters. `branches` adds the memory of those."""
        instances = self.instances | ({_MEMORY: self._memory} if branches else {})
        own = self.node.call("stats", chains=[self.chain])["chains"].get(self.chain, {})
        return {function: own[name] for function, name in instances.items() if name in own}

    def tally(self) -> Tally:
        tally = Tally(Counter(), Counter(self.node.call("stats", chains=[])["drops"]) - self._lost_before, Counter())
        for function, counted in self.stats(branches=True).items():
            for block in counted["blocks"]:
                tally.drops.update({(function, reason): n for reason, n in block["drops"].items() if n})
                tally.alerted.update({function: block["alerts"]} if block["alerts"] else {})
        return tally

    def alerts(self) -> list[dict[str, Any]]:
        """Other chains' alerts are lost."""
        functions = {name: function for function, name in self.instances.items()} | {self._memory: _MEMORY}
        return [
            {"function": functions[each["instance"]]}
            | {key: each[key] for key in each if key not in ("chain", "instance")}
            for each in self.node.call("alerts")["alerts"]
            if each["chain"] == self.chain and each["instance"] in functions
        ]

    def shard_reports(self, function: str) -> dict[str, list[Any]]:
        """By block type, one for each shard."""
        return dict(self.node.call("report", instance=self.instances[function], chain=self.chain)["reports"])

    def reports(self) -> dict[str, Any]:
        told = {function: self.shard_reports(function) for function in self.instances}
        return {function: {block: each[0] for block, each in own.items()} for function, own in told.items() if own}

    def records(self, function: str, since: int = 0) -> list[FlowRecord]:
        records: list[FlowRecord] = []
        asked = {"instance": self.instances[function], "chain": self.chain, "since": since}
        more: dict[str, Any] = {}
        while more.get("cursor", 0) is not None:
            page = self.node.call("flows", **asked, **more)
            records += Records(*pages_in(page))
            more = {"cursor": page["cursor"]}
        return records

    def migrate(
        self, function: str, now: int, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        """The node needs no `now`: records that come before a capture's first packet are timed from that."""
        self.node.call("migrate", instance=self.instances[function], chain=self.chain, **migration(arriving, leaving))


class ServerTarget:
    abilities: Collection[str] = tuple(ABILITIES)

    def __init__(self, node: Node) -> None:
        self.node = node
        self.functions: Collection[str] = tuple(template_data()["functions"])

    @contextmanager
    def rig(self, trial: Trial) -> Iterator[ServerRig]:
        with _as_input_errors():
            rig = ServerRig(self.node, trial)
            try:
                rig.start()
                yield rig
            finally:
                with suppress(NodeGoneError):
                    rig.close()


@contextmanager
def running_node(plugins: Sequence[Path], **options: Any) -> Iterator[Node]:
    for path in plugins:
        opened(path).close()
    build(say=lambda text: print(f"{text}...", file=sys.stderr))
    with _as_input_errors(), Node(plugins=plugins, **options) as node:
        yield node


@contextmanager
def open_server(plugins: Sequence[Path]) -> Iterator[ServerTarget]:
    with running_node(plugins) as node:
        yield ServerTarget(node)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    try:
        yield
    except BadValueError as error:
        raise InputError(Fault(error.cause, error.fix)) from None
    except (NodeRefusedError, NodeGoneError) as error:
        raise InputError(Fault(str(error))) from None
