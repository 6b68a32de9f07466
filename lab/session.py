"""A lab, from outside."""

import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from nfweave.lab import control, launching
from nfweave.lab.programs import LabError
from nfweave.models.errors import Fault, InputError
from nfweave.models.progress import Progress, silent
from nfweave.models.units import RATE

if TYPE_CHECKING:
    import httpx

    from nfweave.models.scenario import Scenario

_START_SECONDS = 600
"""With no progress."""
_LOG_LINES = 15
_LISTED_PER_SECOND = 500
"""So that waiting for many chains does not slow them down."""


class Lab:
    """The lab of this name. As a context manager, it takes the lab down at the end."""

    def __init__(self, name: str = control.DEFAULT) -> None:
        self.name = name
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    def up(
        cls,
        scenario: "Scenario",
        name: str | None = None,
        *,
        port: int = 0,
        simulate: bool = False,
        detach: bool = False,
        progress: Progress = silent,
    ) -> Self:
        """Returns once no chain is pending. Unless it is detached, the lab ends when this process does."""
        lab = cls(name or f"lab-{secrets.token_hex(4)}")
        try:
            lab._process = launching.launch(lab.name, scenario, port, progress, simulate=simulate)
            lab._await_chains(progress)
            if detach and lab._process and lab._process.stdin:
                lab._process.stdin.write(b"\n")
        except BaseException:
            lab._release()
            raise
        return lab

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def down(self) -> bool:
        """Returns once nothing of it is left, and says whether it was up."""
        try:
            with control.connect(self.name) as connection:
                # It is ended by a signal, so that even a lab that hangs goes down.
                if not (keeper := control.peer(connection)):
                    raise LabError("the lab was started in another process namespace; take it down there")
                launching.end(keeper)
        except control.NotUpError:
            return False
        finally:
            self._release()
        return True

    def status(self) -> dict[str, Any]:
        """What `nfweave lab status --json` prints. `chains` is None while the controller does not run."""
        status = {"lab": self.name, **self._ask("status")}
        pairs, status["chains"], status["left_out"] = status["chains"], None, []
        if status["controller"] == "running" and status["token"]:
            with self._calling() as api:
                status["chains"] = [_described(each, pairs) for each in _chains(api)]
                status["left_out"] = api.get("network").raise_for_status().json()["held_back"]
        return status

    @property
    def hosts(self) -> dict[str, str]:
        return dict(self._ask("status")["hosts"])

    def client(self, token: str | None = None) -> "httpx.Client":
        """For the REST API under /v1. It is an operator's, unless a token is given."""
        import httpx

        status = self._ask("status")
        headers = {"Authorization": f"Bearer {token or status['token']}"}
        # It is plain HTTP, and loading the certificates takes longer than a call.
        return httpx.Client(base_url=f"{status['api']}/v1", headers=headers, timeout=120, trust_env=False, verify=False)

    def token(self, tenant: str, prefixes: Sequence[str] = ()) -> str:
        """The tenant is created, or gets these prefixes beside those that it has."""
        with self._calling() as api:
            if (known := api.get(where := f"tenants/{quote(tenant, safe='')}")).is_success:
                _checked(api.patch(where, json={"prefixes": [*dict.fromkeys([*known.json()["prefixes"], *prefixes])]}))
            else:
                _checked(api.post("tenants", json={"name": tenant, "prefixes": list(prefixes)}))
            return str(_checked(api.post("tokens", json={"tenant": tenant}))["token"])

    def book(self, chain: Mapping[str, Any], token: str | None = None) -> dict[str, Any]:
        """Posts a chain, and waits until it runs or has failed. Gives it as `status` does."""
        with self._calling(token) as tenant, self.client() as api:
            found = _checked(tenant.post("chains", json=chain))
            deadline = time.monotonic() + _START_SECONDS
            while (found := _checked(api.get(f"chains/{found['id']}")))["state"] == "pending":
                self._wait(deadline)
        return _described(found, self._ask("status")["chains"])

    def command(self, site: str, *command: str) -> list[str]:
        """What runs `command` on the site's host, for `subprocess`."""
        return [sys.executable, "-P", "-m", "nfweave.lab.entering", self.name, site, *command]

    def run(self, site: str, *command: str, timeout: float | None = None) -> "subprocess.CompletedProcess[str]":
        line = self.command(site, *command)
        return subprocess.run(line, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout)

    def socket(self, site: str, family: int = socket.AF_INET, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """A socket of the site's host."""
        return socket.socket(fileno=control.exchange(self.name, "socket", site=site, family=family, kind=kind)[1][0])

    def cut(self, link: str) -> None:
        self._ask("set_link", link=link, up=False)

    def mend(self, link: str) -> None:
        self._ask("set_link", link=link, up=True)

    def kill(self, device: str) -> None:
        self._ask("set_device", device=device, up=False)

    def revive(self, device: str) -> None:
        self._ask("set_device", device=device, up=True)

    def pause(self, part: str = control.SERVICE) -> None:
        """Freezes the service and its reconciler, a device or the store. The rest carries on."""
        self._ask("set_paused", part=part, paused=True)

    def resume(self, part: str = control.SERVICE) -> None:
        self._ask("set_paused", part=part, paused=False)

    def log(self, part: str = "service") -> str:
        """Of `service`, `switches`, `store`, `lab` or a device."""
        return str(self._ask("log", part=part))

    def tables(self, site: str) -> str:
        """The switch's rules, groups and meters, as ovs-ofctl prints them."""
        return str(self._ask("tables", site=site))

    def _ask(self, request: str, **arguments: object) -> Any:
        return control.ask(self.name, request, **arguments)

    @contextmanager
    def _calling(self, token: str | None = None) -> "Iterator[httpx.Client]":
        import httpx

        if self._ask("status")["controller"] == "paused":
            raise InputError(Fault("the lab's controller is paused", "run `nfweave lab resume`"))
        try:
            with self.client(token) as api:
                yield api
        except httpx.HTTPError as error:
            raise LabError(f"the lab's service did not answer: {error}") from None

    def _await_chains(self, progress: Progress) -> None:
        import httpx

        progress("Planning", None)
        deadline = time.monotonic() + _START_SECONDS
        while not self._ask("status")["token"]:
            self._wait(deadline)
        with self.client() as api:
            states = ["pending"]
            while "pending" in states:
                self._wait(deadline)
                for name in (name for name, state in self._ask("status")["devices"].items() if state == "dead"):
                    raise self._failure(name)
                with suppress(httpx.TransportError):
                    before, states = states, [each["state"] for each in _chains(api)]
                    deadline = deadline if states == before else time.monotonic() + _START_SECONDS
                    progress("Deploying the chains", 1 - states.count("pending") / max(len(states), 1))
                    time.sleep(len(states) / _LISTED_PER_SECOND)

    def _wait(self, deadline: float) -> None:
        if self._ask("status")["controller"] == "dead" or time.monotonic() > deadline:
            raise self._failure("service")
        time.sleep(0.05)

    def _failure(self, part: str) -> LabError:
        lines = [line for line in self.log(part).splitlines() if '"nfweave.access"' not in line]
        return LabError("\n".join([f"The lab's {part} has died or hangs. Its log ends:", *lines[-_LOG_LINES:]]))

    def _release(self) -> None:
        """A lab that is not detached ends when its standard input does."""
        if process := self._process:
            self._process = None
            with process:
                pass


def _checked(answer: "httpx.Response") -> Any:
    if answer.is_client_error:
        problem = answer.json()
        raise InputError(*(Fault(each["detail"], each.get("fix")) for each in problem.get("errors") or [problem]))
    return answer.raise_for_status().json()


def _chains(api: "httpx.Client") -> Iterator[dict[str, Any]]:
    page: dict[str, Any] = {"next": ""}
    while page["next"] is not None:
        page = _checked(api.get("chains", params={"limit": 1000} | ({"cursor": page["next"]} if page["next"] else {})))
        yield from page["items"]


def _described(chain: dict[str, Any], pairs: Mapping[str, Any]) -> dict[str, Any]:
    """With the addresses at the exit that its route takes."""
    exits = [route["sites"][-1] for route in chain["routes"]]
    found = dict.fromkeys(
        (src, dst) for sites, src, dst in pairs.get(chain["id"], ()) if not exits or exits[0] in sites
    )
    return {
        **{key: chain[key] for key in ("id", "name", "tenant", "state", "error", "routes", "from")},
        "to": exits[0] if exits else None,
        "one_way": (back := chain.get("reverse_rate")) is not None and not RATE.parse(back),
        "addresses": [{"src": src, "dst": dst} for src, dst in found],
    }
