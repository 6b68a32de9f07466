"""A connection to the service. What goes wrong ends the command, in words and with its exit status."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn
from urllib.parse import quote

import typer

from nfweave.cli.client.inputs import located
from nfweave.cli.options import BAD_INPUT, INCOMPLETE
from nfweave.models.errors import Fault, InputError
from nfweave.models.readers.files import read_text

if TYPE_CHECKING:
    import httpx

    from nfweave.models.readers.document import Document

NO_ANSWER = 1
_TRIES = 5
_PAUSE_SECONDS = 1
_PAGE = 1000
_REFUSED = 403, 409, 412


def path(*parts: str) -> str:
    return "/".join(quote(each, safe="", errors="replace") for each in parts)


def say(text: str) -> None:
    print(text, file=sys.stderr)


def stop(status: int, text: str) -> NoReturn:
    say(text)
    raise typer.Exit(status)


def _token(file: Path | None) -> str:
    token = (read_text(file) if file else os.environ.get("NFWEAVE_TOKEN", "")).strip()
    if not (token and token.isascii() and token.isprintable() and " " not in token):
        cause = "this is not a token" if token else "there is no token"
        fix = "set NFWEAVE_TOKEN, or give --token-file, with what `nfweave token` printed"
        raise InputError(Fault(cause, fix, str(file or "NFWEAVE_TOKEN")))
    return token


def _client(url: str, token: str, ca_file: Path | None) -> "httpx.Client":
    import ssl

    import httpx

    try:
        address = httpx.URL(url)
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise httpx.InvalidURL(url)
        trust = ssl.create_default_context(cafile=ca_file)
    except httpx.InvalidURL:
        raise InputError(Fault("the service's address is not understood", "write it like https://HOST:PORT")) from None
    except OSError as error:
        raise InputError(Fault(f"cannot be used: {error.strerror}", "name a PEM file", str(ca_file))) from None
    return httpx.Client(
        base_url=f"{url.rstrip('/').removesuffix('/v1')}/v1",
        headers={"Authorization": f"Bearer {token}"},
        verify=trust,
        timeout=httpx.Timeout(120, connect=10),
        # A token for this machine must not go to a proxy.
        trust_env=address.host not in ("localhost", "127.0.0.1", "::1"),
    )


class Service:
    def __init__(self, url: str, token_file: Path | None, ca_file: Path | None, *, as_json: bool) -> None:
        self.as_json = as_json
        self._url = url
        self._http = _client(url, _token(token_file), ca_file)
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def show(self, document: Any, for_people: Callable[[Any], object]) -> None:
        if self.as_json:
            print(json.dumps(document, indent=1, ensure_ascii=False))
        else:
            for_people(document)

    def get(self, where: str, **query: Any) -> Any:
        return self.call("GET", where, **query)

    def items(self, where: str, most: int = 0, **query: Any) -> list[Any]:
        """From as many pages as it takes. `most` is 0 for all."""
        pages = self.pages(where, min(most or _PAGE, _PAGE), **query)
        return list(islice((item for page in pages for item in page["items"]), most or None))

    def pages(self, where: str, size: int = _PAGE, **query: Any) -> Iterator[Any]:
        page: dict[str, Any] = {"next": ""}
        while page["next"] is not None:
            yield (page := self.get(where, **query, limit=size, cursor=page["next"] or None))

    def call(
        self,
        method: str,
        where: str,
        body: "Document | None" = None,
        headers: dict[str, str] | None = None,
        **query: Any,
    ) -> Any:
        with self._answer(method, where, body, headers or {}, query) as answer:
            return json.loads(answer.read())

    def do(self, method: str, where: str, done: str, body: "Document | None" = None, **query: Any) -> None:
        """A call whose answer is empty."""
        with self._answer(method, where, body, {}, query):
            self.show({}, lambda _: say(done))

    def events(self, **query: Any) -> Iterator[Any]:
        """Those of one stream. If it is being followed, a broken connection only ends it."""
        import httpx

        with self._answer("GET", "events", None, {}, query) as answer:
            try:
                # Not iter_lines, which also splits at the separators that a name may hold.
                rest = b""
                for chunk in answer.iter_bytes():
                    *lines, rest = (rest + chunk).split(b"\n")
                    yield from (json.loads(line[5:]) for line in lines if line.startswith(b"data:"))
            except httpx.TransportError:
                if not query["follow"]:
                    raise

    @contextmanager
    def _answer(
        self, method: str, where: str, body: "Document | None", headers: dict[str, str], query: dict[str, Any]
    ) -> Iterator["httpx.Response"]:
        import httpx

        repeatable = method == "GET" or "Idempotency-Key" in headers
        request = self._http.build_request(
            method,
            where,
            params={key: value for key, value in query.items() if value is not None},
            content=json.dumps(body.data) if body else None,
            headers=headers | ({"Content-Type": "application/json"} if body else {}),
        )
        try:
            answer = self._sent(request, repeatable=repeatable)
            try:
                if not answer.is_success:
                    self._reject(answer.status_code, json.loads(answer.read()), body)
                yield answer
            finally:
                answer.close()
        except httpx.ConnectError as error:
            option = "--ca-file" if "CERTIFICATE" in str(error) else "--url or NFWEAVE_URL"
            stop(NO_ANSWER, str(Fault(f"cannot be reached: {error}", f"check {option}", self._url)))
        except httpx.HTTPError as error:
            doubt = "" if method == "GET" else " The change may or may not have been made."
            stop(NO_ANSWER, f"{self._url} gave no answer ({type(error).__name__}).{doubt}")
        except (json.JSONDecodeError, UnicodeDecodeError):
            self._foreign(answer.status_code)

    def _sent(self, request: "httpx.Request", *, repeatable: bool) -> "httpx.Response":
        """A service that is busy or restarting gets a few more chances. A wrong address fails at once."""
        import httpx

        for attempt in count(1):
            try:
                answer, self._has_answered = self._http.send(request, stream=True), True
                passing = answer.status_code == 429 or (repeatable and answer.status_code in (502, 503, 504))
                if not passing or attempt == _TRIES:
                    break
                answer.close()
            except httpx.TransportError as error:
                began = self._has_answered or isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
                if not (repeatable and began) or attempt == _TRIES:
                    raise
            time.sleep(_PAUSE_SECONDS * 2 ** (attempt - 1))
        return answer

    def _reject(self, status: int, problem: Any, body: "Document | None") -> NoReturn:
        if not (isinstance(problem, dict) and isinstance(problem.get("detail"), str)):
            self._foreign(status)
        self.show(problem, lambda _: None)
        if status == 422 and problem.get("errors"):
            raise InputError(*(located(body, each["detail"], each["fix"]) for each in problem["errors"]))
        if status in _REFUSED:
            stop(INCOMPLETE, f"Refused: {problem['detail']}")
        stop(NO_ANSWER if status >= 500 or status == 429 else BAD_INPUT, problem["detail"])

    def _foreign(self, status: int) -> NoReturn:
        stop(NO_ANSWER, str(Fault(f"the answer ({status}) is not nfweave's", "check --url or NFWEAVE_URL", self._url)))
