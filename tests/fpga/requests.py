"""Seeded HTTP payloads, many of them at the edge of what counts as a request, a version, a header or an escape."""

from urllib.parse import quote, quote_plus

from tests.nodes.test_http import ATTACKS, ORDINARY

FORM = b"Content-Type: application/x-www-form-urlencoded"

_ATTACKS = [text for each in ATTACKS.values() for text in each]
_ESCAPES = (
    str,
    quote,
    quote_plus,
    lambda text: quote(quote(text)),
    lambda text: "".join(f"%u{ord(c):04X}" for c in text),
)
_BITS = b"% % %2 %25 %25 %252 41 5 2 0 0a 0A u U %u00 %U00 %u01 %u0025 + %2b %0a f G @ ` : / ? & = x y 1".split()
_LEADS = *[b""] * 8, b"\r\n", b"\n\n\r", b" "
_METHODS = *[b"GET", b"POST"] * 4, *b"head Put DELETE pAtch OPTIONS M-SEARCH a_b GETS GE G3T G[T @".split()
_METHODS += b"m" * 24, b"m" * 25
_ROOTS = *[b"/"] * 8, b"http://", b"HTTPS://", b"http:/", b"https:", b"*", b""
_VERSIONS = *[b"HTTP/1.1"] * 8, *b"http/2.0 HTTP/1 HTTP/1.10 HTTP-1.1 HTTT/1.1 HPTP/1.1 TTTP/1.1 H HTT".split(), b""
_BLANKS = *[b" "] * 8, b"\t", b"\r", b"  \t ", b" " * 19, b"", b"\x0b"
_HEADERS = [
    *(FORM, FORM.upper() + b"; charset=utf-8", b" content-type:\t " + FORM[14:], FORM[:-1], FORM.replace(b":", b" :")),
    *(b"X-" + FORM, b"Content-Type:", b"Content-Type: text/plain", b"Content-Type: " + FORM, FORM[14:], b"c", b"t:"),
    *(b"Content-Length:" + each for each in (b" 0", b"0 \t", b" 00", b" 0 0", b" 17", b"", b" ")),
    *(b"Transfer-Encoding: chunked", b"transfer-encoding:0", b"Content-Lengthy: 1", b"Host: " + FORM, b" \t"),
]


def _text(rng):
    way = rng.random()
    if way < 0.4:
        return b"".join(rng.choices(_BITS, k=rng.randrange(12)))
    if way < 0.5:
        return rng.randbytes(rng.randrange(40))
    text = rng.choice(_ESCAPES)(rng.choice(_ATTACKS if way < 0.65 else ORDINARY))
    return b"p" * rng.choice([0, 3, rng.randrange(100)]) + b"?id=" + text.encode()


def _request(rng):
    def newline():
        return rng.choice([b"\r\n", b"\r\n", b"\n", b" \n"])

    words = rng.choice(_METHODS), rng.choice(_ROOTS) + _text(rng), rng.choice(_VERSIONS)
    line = rng.choice(_LEADS) + words[0] + rng.choice(_BLANKS) + words[1] + rng.choice(_BLANKS) + words[2]
    others = [b"Cookie: " + b"c" * rng.randrange(70) for _ in range(rng.randrange(3))]
    headers = [*rng.choices(_HEADERS, k=rng.randrange(3)), *others]
    rng.shuffle(headers)
    return b"".join(each + newline() for each in (line, *headers, b"")) + _text(rng) * (rng.random() < 0.3)


def random_payload(rng):
    payload = bytearray(b"".join(_request(rng) for _ in range(rng.choice([1, 1, 2, 3, 8]))))
    if rng.random() < 0.15:
        payload[rng.randrange(len(payload))] = rng.choice(b"\0\n\r :%?\xff" + rng.randbytes(4))
    end = rng.choice([None, None, None, rng.randrange(len(payload)), max(payload.find(b"\n") - rng.randrange(12), 0)])
    return bytes(payload[:end])
