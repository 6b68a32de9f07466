"""Limits on a request's line and headers, which uvicorn would buffer without end, and before any token is checked."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from nfweave.orchestrator.rest import limits


class BoundedHttp(HttpToolsProtocol):
    _head_bytes: int | None = 0
    """So far. None while a body is read."""
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_waiting()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes and not self.transport.is_closing():
            self._start_waiting()
            if self._head_bytes > limits.MAX_HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        self._stop_waiting()
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def _start_waiting(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(limits.ARRIVAL_SECONDS, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
