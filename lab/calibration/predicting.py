"""A case in the simulator, as a user would run it: a scenario of one server, planned and then simulated."""

from dataclasses import replace
from statistics import mean
from typing import Any

import numpy as np

from nfweave.lab.calibration.cases import Case
from nfweave.lab.calibration.observing import Percentiles
from nfweave.models.blocks import Behaviour
from nfweave.models.plan import Simulated
from nfweave.models.profiles import ProfileFile
from nfweave.models.progress import silent
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.scenario import Scenario, Simulation
from nfweave.models.traffic import Mix
from nfweave.models.units import SECOND
from nfweave.models.written import entry
from nfweave.orchestrator.planner import make_plan
from nfweave.simulator.run import simulate

_PACKETS = 100_000
_FIRST_OFFER, _OVERLOAD = 4e6, 1.2
_PLANNING_SECONDS = 1


class Predictor:
    def __init__(self, case: Case, profiles: ProfileFile, *, workers: int | None) -> None:
        """With no `workers`, each instance is a queue with its profile's figures."""
        self._scenario = read_scenario(_scenario(case, profiles, workers))
        self._plan = make_plan(self._scenario, "joint", _PLANNING_SECONDS, silent, None, simulate=False)

    def saturation(self, mix: Mix) -> float:
        """In packets a second: what gets through, once the offer has been doubled to well over that."""
        pps = _FIRST_OFFER
        while pps < _OVERLOAD * (carried := pps * mean(1 - each.loss for each in self._run(mix, pps))):
            pps *= 2
        return carried

    def latency(self, mix: Mix, pps: float) -> Percentiles:
        """The mean over the chains."""
        seen = [(each.p50_us or 0, each.p99_us or 0) for each in self._run(mix, pps)]
        return Percentiles(*np.mean(seen, axis=0).tolist())

    def _run(self, mix: Mix, pps: float) -> list[Simulated]:
        plan = simulate(self._loaded(mix, pps), self._plan)
        return [each.simulated for each in plan.chains if each.simulated]

    def _loaded(self, mix: Mix, pps: float) -> Scenario:
        chains = dict(self._scenario.chains)
        for name, chain in chains.items():
            traffic = chain.traffic.model_copy(update={"packet_size": mix})
            rate = round(pps * traffic.mean_bits / len(chains))
            chains[name] = chain.model_copy(update={"traffic": traffic, "rate": rate})
        simulation = Simulation.model_construct(duration=round(_PACKETS * SECOND / pps))
        return replace(self._scenario, chains=chains, simulation=simulation)


def _scenario(case: Case, profiles: ProfileFile, workers: int | None) -> dict[str, Any]:
    """Its rates are slight, so that it is planned whatever the load that is then simulated."""
    functions, chains = {}, []
    for number, trial in enumerate(case.trials):
        for name in trial.functions:
            measured = profiles.functions[name]
            server = measured.server.model_copy(update={"timing": measured.timing})
            functions[name] = {
                key: value for key, value in entry(trial.behaviours[name]).items() if key in Behaviour.model_fields
            }
            functions[name]["server"] = entry(server)
        config = {name: settings for name, settings in trial.configs.items() if settings}
        ends = {"from": "site", "to": "site", "rate": "1kbps", "reverse_rate": 0, "config": config}
        chains.append({"name": f"chain-{number}", "functions": list(trial.functions), **ends})
    cores = sum(len(trial.functions) for trial in case.trials)
    devices = [{"name": "server", "workers": workers, "capacity": {"cores": cores}}]
    return {"devices": devices, "functions": functions, "chains": chains}
