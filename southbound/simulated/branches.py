"""The branches that one simulated packet takes. Its sender says what each function is to call it."""

from collections.abc import Mapping

from nfweave.models.drivers import Event
from nfweave.models.holdings import Task
from nfweave.southbound.simulated.device import SimulatedDevice


class Labelled:
    def __init__(self, chain: str, path: int, labels: Mapping[str, str]) -> None:
        self._chain, self._path, self._labels = chain, path, labels
        self._ahead: set[str] = set()

    def meets(self, device: SimulatedDevice, task: Task) -> bool:
        return task.share == 1 or device.chains[self._chain].roles[task.instance].function in self._ahead

    def goes_on(self, device: SimulatedDevice, task: Task) -> bool:
        """After a function that it has met. False if it is dropped for want of a branch."""
        config = device.chains[self._chain]
        function = config.roles[task.instance].function
        for index, branch in enumerate(config.branches):
            if branch.source == function and branch.label == self._labels.get(function):
                self._ahead.update(branch.to)
                if branch.on_demand:
                    device.emit(Event("demand", self._chain, {"branch": index}))
                if config.paths[self._path][0].absent >> index & 1 and branch.meanwhile == "drop":
                    return False
        return True
