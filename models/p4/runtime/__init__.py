"""What the two ends of P4Runtime share: the pipeline's P4Info, and how changes travel as entities."""

from urllib.parse import quote

from finsy import GRPCCredentialsTLS

from nfweave.models.tls import Tls
from nfweave.models.wiring import Endpoint

DEVICE_ID = 1
MOST_BYTES = 64 << 20
"""In one message."""


def credentials(tls: Tls) -> GRPCCredentialsTLS:
    return GRPCCredentialsTLS(cacert=tls.ca, cert=tls.certificate, private_key=tls.key)


def target(endpoint: Endpoint) -> str:
    """To gRPC, a socket's path is part of a URI."""
    return f"unix:{quote(endpoint.host)}" if endpoint.scheme == "unix" else endpoint.address
