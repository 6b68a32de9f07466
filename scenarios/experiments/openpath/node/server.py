"""A server whose one chain can take any layout: the node, and processes that it reaches over memif."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nfweave.lab.bench.staging import two_cores
from nfweave.lab.programs import LabError
from nfweave.lab.replay.targets import Trial
from nfweave.nodes.server.process import Node
from nfweave.nodes.server.programs import Isolation, Message, configure_messages, deploy_message
from nfweave.scenarios.experiments.openpath.node.functions import FLOWS, Function
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout

_CHAIN, _PATH = "chain", 1
_PATIENCE_SECONDS = 30
_OUTSIDE = "outside"


class Server:
    """With no `cores`, it has one worker that runs anywhere. `options` are those of every process's Node."""

    def __init__(
        self, stack: ExitStack, cores: Sequence[int], ports: Sequence[str] = (), *, paired: bool = False, **options: Any
    ) -> None:
        self._stack, self._options, self._numbers = stack, options, count()
        self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="nfweave-")))
        self.node = stack.enter_context(Node(ports, cores=cores or None, paired=paired, buffers=4 * FLOWS, **options))
        self.node.call("classify", otherwise=_PATH)
        self._workers = len(cores)
        self.nodes: dict[str | None, Node] = {None: self.node}
        self._instances: dict[str, tuple[Function, str | None]] = {}

    def launch(self, link: str, core: int | None = None) -> None:
        """A process for functions."""
        socket = self._folder / link
        self.node.call("attach", link=link, socket=str(socket))
        port = f"net_memif0,role=client,socket={socket},socket-abstract=no"
        cores = None if core is None else [core]
        self.nodes[link] = self._stack.enter_context(Node([port], cores=cores, **self._options))

    def deploy(self, function: Function, link: str | None = None) -> str:
        name = f"instance-{next(self._numbers)}"
        self.nodes[link].call("deploy", **deploy_message(name, name, function.behaviour, max_flows=4 * FLOWS))
        self._instances[name] = function, link
        return name

    def configure(self, stages: Sequence[Sequence[str]], *, copy: bool = False) -> None:
        """Each function is compiled by itself. The compiler would merge their work, and not fork for light ones."""
        trips = count(_PATH + 2)
        isolation = Isolation(
            {name: link for name, (_, link) in self._instances.items() if link}, lambda _: next(trips)
        )
        whole: dict[str | None, Message] = {}
        steps: list[Message] = []
        for stage in stages:
            lanes: list[Message] = []
            for name in stage:
                for link, message in self._compiled(name, isolation).items():
                    own = whole.setdefault(link, {**message, "roles": {}, "programs": []})
                    own["roles"] |= message["roles"]
                    if link:
                        own["programs"] += message["programs"]
                    else:
                        forward = message["programs"][0]
                        own["programs"] = [{**forward, "steps": steps}]
                        lanes.append({"copy": copy and bool(lanes), "steps": forward["steps"]})
            steps += [{"lanes": lanes}] if len(lanes) > 1 else lanes[0]["steps"]
        for link in sorted(whole, key=lambda link: link is None):
            self.nodes[link].call("configure", **whole[link])

    @contextmanager
    def running(self, case: Case) -> Iterator[None]:
        """Its functions take the workers in turn."""
        if not case.safe:
            raise ValueError("in parallel, these functions would not do what they do in sequence")
        link = _OUTSIDE if case.layout is Layout.PROCESSES else None
        names = [self.deploy(function, link) for function in case.functions]
        if cores_for(case.layout)[0] > 1:
            for place, (name, function) in enumerate(zip(names, case.functions, strict=True)):
                blocks = function.behaviour.blocks or ()
                self.node.call("place", instance=name, workers=[[place % self._workers]] * len(blocks))
        self.configure(case.stages(names), copy=case.layout is Layout.COPYING)
        yield
        for node in self.nodes.values():
            node.call("configure", chain=_CHAIN)
        while self._instances:
            name, (_, link) = self._instances.popitem()
            self.nodes[link].call("destruct", instance=name)

    def carry(self, capture: Path) -> None:
        """Play it until all of it comes through, which a link allows only once it is up."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while (done := self.node.call("replay", input=str(capture), rounds=1))["written"] < done["read"]:
            if time.monotonic() > deadline:
                raise LabError(f"the chain passes only {done['written']:,} of {done['read']:,} packets")
            time.sleep(0.0002)

    def _compiled(self, name: str, isolation: Isolation) -> Mapping[str | None, Message]:
        function = self._instances[name][0]
        behaviours = {name: function.behaviour}
        config = Trial([name], behaviours).chain_config([name], (_PATH, _PATH + 1), {name: function.settings})
        return configure_messages(_CHAIN, config, behaviours, isolation, merge=False, parallel=False)


def cores_for(layout: Layout) -> tuple[int, int]:
    """The node's workers, and those outside it."""
    return {Layout.CALLS: (1, 0), Layout.PROCESSES: (1, 1)}.get(layout, (2, 0))


@contextmanager
def polling(cores: tuple[int, int], ports: Sequence[str], plugins: Sequence[Path]) -> Iterator[Server]:
    """On `cores_for` some layout. No worker ever sleeps."""
    free = two_cores()
    with ExitStack() as stack:
        server = Server(stack, free[: cores[0]], ports, paired=bool(ports), longest_sleep_us=0, plugins=plugins)
        if cores[1]:
            server.launch(_OUTSIDE, free[1])
        yield server
