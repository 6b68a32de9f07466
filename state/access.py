"""What it takes to be let in to the store, read once from where the operator put it."""

import os
import ssl
from pathlib import Path

from nfweave.models.errors import Fault, InputError
from nfweave.models.wiring import Store

PASSWORD_VARIABLE = "NFWEAVE_STORE_PASSWORD"
_LONGEST_PASSWORD = 1024


class Access:
    """Raises InputError. It has no `repr` that could show the password."""

    def __init__(self, store: Store) -> None:
        self.address, self.user = store.address, store.user
        self.password = (
            _read(store.password_file) if store.password_file else os.environb.get(PASSWORD_VARIABLE.encode())
        )
        if not self.password and store.address.scheme != "unix":
            fix = f"name a file that holds it, or set {PASSWORD_VARIABLE}"
            raise InputError(Fault(f"the store at {store.address} needs a password", fix))
        self.tls = _trusting(store.ca) if store.address.scheme == "ssl" else None


def is_private(socket: Path) -> bool:
    """Whether it, or a folder on the way to it, shuts out all but its owner."""
    socket = socket.resolve()
    return not socket.stat().st_mode & 0o022 or any(not each.stat().st_mode & 0o011 for each in socket.parents)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            lines = opened.read(2 * _LONGEST_PASSWORD).removeprefix(b"\xef\xbb\xbf").strip(b"\r\n").splitlines()
    except OSError as error:
        raise InputError(Fault(f"the store's password cannot be read: {error.strerror}", file=str(file))) from None
    if len(lines) != 1 or len(lines[0]) > _LONGEST_PASSWORD or b"\0" in lines[0]:
        fix = f"write it alone on one line, in UTF-8 and at most {_LONGEST_PASSWORD} bytes"
        raise InputError(Fault("this is not a password", fix, str(file)))
    return lines[0]


def _trusting(authority: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authority)
    except OSError:
        raise InputError(Fault("it cannot be read as a PEM certificate", file=str(authority))) from None
