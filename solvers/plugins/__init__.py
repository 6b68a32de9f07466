"""What a solver written as one class needs. It decides in a `Workspace`; its plan is written and verified."""

from nfweave.solvers.plugins.base import Plugin, PluginError
from nfweave.solvers.plugins.paths import Paths
from nfweave.solvers.plugins.routes import Obstacle, Route
from nfweave.solvers.plugins.views import Device, Instance, Stop
from nfweave.solvers.plugins.workspace import Workspace

__all__ = ["Device", "Instance", "Obstacle", "Paths", "Plugin", "PluginError", "Route", "Stop", "Workspace"]
