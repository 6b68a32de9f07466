"""How much a caller may ask for."""

MAX_BODY_BYTES = 2 * 2**20
MAX_HEAD_BYTES = 64 * 2**10
ARRIVAL_SECONDS = 30
"""For a request's headers, and again for its body."""
MAX_STREAMS = 16
"""Open at one time, for each token."""
MAX_UPLOADS = 8
"""Programs that wait to be compiled, for each tenant."""
BURST_SECONDS = 2
FAILED_LOGINS_PER_SECOND = 10
FAILED_LOGIN_BURST = 100
PAGE = 100
MAX_PAGE = 1000
