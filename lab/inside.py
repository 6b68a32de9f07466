"""What the service asks of the lab that it runs in. Errors are a driver's."""

from typing import Any

from nfweave.lab import control
from nfweave.lab.kinds import KINDS
from nfweave.lab.programs import LabError
from nfweave.models.drivers import RefusedError, UnknownPartError, UnreachableError
from nfweave.models.errors import InputError
from nfweave.models.parts import device_named
from nfweave.models.scenario import Scenario


def ask(request: str, **arguments: object) -> Any:
    try:
        return control.ask(control.INSIDE, request, **arguments)
    except InputError as error:
        raise RefusedError(str(error)) from None
    except LabError as error:
        raise UnreachableError(str(error)) from None


def start_device(scenario: Scenario, name: str) -> str:
    """Unless it has been started before. Gives its state, and does not wait."""
    if not (found := device_named(scenario, name)):
        raise UnknownPartError("the scenario has no such device")
    entry, site = found
    options = KINDS[entry.kind].options(entry, scenario)
    return str(ask("start", device=name, site=site, kind=entry.kind, options=options))
