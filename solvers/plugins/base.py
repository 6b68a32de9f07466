"""The class that a plug-in solver derives from."""

import inspect
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from nfweave.models.chains import Chain
from nfweave.models.errors import Fault, InputError
from nfweave.solvers.plugins.workspace import Workspace


class Plugin:
    """An online solver overrides `admit`. One that decides everything together overrides `solve` instead."""

    def admit(self, chain: Chain, workspace: Workspace) -> None:
        """Call `workspace.accept` with a route for the chain. Returning without success refuses it.

        A chain that must be split comes again in parts, each of which takes one route.
        """
        raise NotImplementedError("define admit(self, chain, workspace) or solve(self, workspace)")

    def order(self, chains: list[Chain]) -> Iterable[Chain]:
        """The order in which a scenario's chains are offered."""
        return chains

    def place_fixed(self, workspace: Workspace) -> None:
        """Place the scenario's fixed instances."""
        workspace.pack()

    def solve(self, workspace: Workspace) -> None:
        self.place_fixed(workspace)
        for chain in self.order(list(workspace.scenario.chains.values())):
            workspace.offer(chain, self.admit)


class PluginError(InputError):
    """A plug-in raised an exception, or proposed something that makes no sense."""


@contextmanager
def blaming(name: str, plugin: type | None = None) -> Iterator[None]:
    """Report whatever is raised inside as the solver's fault, at the last line of its own code that ran."""
    try:
        yield
    except PluginError:
        raise
    except Exception as error:
        own = {each.__code__.co_filename for _, each in inspect.getmembers(plugin, inspect.isfunction)} - {__file__}
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own]
        file, line = (frames[-1].filename, frames[-1].lineno) if frames else (None, None)
        cause = f"the solver '{name}' failed: {type(error).__name__}: {error}"
        raise PluginError(Fault(cause, None, file, line)) from error
