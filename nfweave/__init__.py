"""Plans network function chains on servers, FPGAs and P4 switches.

>>> import nfweave
>>> result = nfweave.plan("example:starter")
>>> result.plan.complete
True
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nfweave.api.applying import apply
    from nfweave.api.experiments import experiment, experiments
    from nfweave.api.failures import n_minus_1, whatif
    from nfweave.api.growth import headroom, purchase, tradeoff
    from nfweave.api.loading import load
    from nfweave.api.planning import export_model, plan, verify
    from nfweave.api.replaying import calibrate, replay
    from nfweave.api.result import Result
    from nfweave.api.reviewing import diff, review, simulate
    from nfweave.api.study import Study
    from nfweave.api.sweep import sweep
    from nfweave.api.synapses import choose_bins
    from nfweave.api.timeline import timeline
    from nfweave.api.tracing import trace
    from nfweave.models.errors import InputError
    from nfweave.models.plan import Plan
    from nfweave.models.scenario import Scenario

__all__ = [
    "InputError",
    "Plan",
    "Result",
    "Scenario",
    "Study",
    "apply",
    "calibrate",
    "choose_bins",
    "diff",
    "experiment",
    "experiments",
    "export_model",
    "headroom",
    "load",
    "n_minus_1",
    "plan",
    "purchase",
    "replay",
    "review",
    "simulate",
    "sweep",
    "timeline",
    "trace",
    "tradeoff",
    "verify",
    "whatif",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "InputError": "models.errors",
    "Plan": "models.plan",
    "Result": "api.result",
    "Scenario": "models.scenario",
    "apply": "api.applying",
    "experiment": "api.experiments",
    "experiments": "api.experiments",
    "export_model": "api.planning",
    "load": "api.loading",
    "plan": "api.planning",
    "verify": "api.planning",
    "sweep": "api.sweep",
    "timeline": "api.timeline",
    "calibrate": "api.replaying",
    "choose_bins": "api.synapses",
    "replay": "api.replaying",
    "trace": "api.tracing",
    "Study": "api.study",
    "whatif": "api.failures",
    "n_minus_1": "api.failures",
    "headroom": "api.growth",
    "purchase": "api.growth",
    "tradeoff": "api.growth",
    "diff": "api.reviewing",
    "review": "api.reviewing",
    "simulate": "api.reviewing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'nfweave' has no attribute '{name}'")
        return getattr(import_module(f"nfweave.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
