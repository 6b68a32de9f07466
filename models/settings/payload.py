"""Settings of the blocks that read payloads, and the patterns that they look for unless told otherwise."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from nfweave.models.errors import BadValueError, check_known
from nfweave.models.fields import Name, OneOrMany
from nfweave.models.settings.base import Settings

MAX_PATTERNS = 480
MAX_PATTERN_BYTES = 1024
MAX_URLS = 8192

INTRUSIONS = {
    "path_traversal": r"(?i)(?:GET|POST|HEAD|PUT) [^ \r\n]*(?:(?:\.|%2e){2}(?:/|\\|%2f|%5c)){2}",
    "password_file": r"root:[x*!]?:0:0:[^:\n]*:/",
    "shellshock": r"(?:: ?|=)\(\) \{ ?[:_a-z]+; ?\} ?[;>]",
    "jndi_lookup": r"(?i)(?:\$\{|%24%7b)jndi(?::|%3a)",
    "reverse_shell": r"sh -i ?>& ?/dev/(?:tcp|udp)/|\bnc(?:at)? [^\r\n]*-e /bin/(?:ba)?sh",
    "root_shell": r"uid=0\(root\) gid=0\(",
    "php_web_shell": r"(?i)(?:eval|assert|system|passthru|shell_exec) ?\( ?\$_(?:GET|POST|REQUEST|COOKIE)\[",
    "encoded_powershell": r"(?i)powershell(?:\.exe)? (?:-[a-z]+ (?:[a-z]+ )?)*-e(?:nc|ncodedcommand)? [a-z0-9+/]{20}",
    "private_key": r"-----BEGIN (?:RSA |DSA |EC |OPENSSH )?PRIVATE KEY-----",
    "scanner": r"(?i)\nUser-Agent: [^\r\n]*(?:sqlmap|nikto|masscan|nmap scripting engine)",
}

# SQL takes a comment, or a bracket, wherever it takes a space. MySQL runs what lies in /*!...*/.
_SPACE = r"(?:[\s()\x00\xa0]|/\*[^*]*\*+/|/\*!\d*|\*/|(?:--|#)[^\n]*\n)"
_VALUE = r"""(?:-?\d+|'[^'&]*'|"[^"&]*")"""
_CLOSED = r"""(?:['"]|=-?\d+[\s)/])"""  # the end of the value that the application expected
_JOINED = rf"{_CLOSED}{_SPACE}*(?:or|and|xor|having|\|\|){_SPACE}*"

INJECTIONS = {
    name: f"(?i){pattern}"
    for name, pattern in {
        "union_select": rf"""(?:['"\d)]|null){_SPACE}*union{_SPACE}+(?:(?:all|distinct){_SPACE}+)?select\b""",
        "tautology": rf"""{_JOINED}{_VALUE}{_SPACE}*(?:[=<>]|!=|like\b)[=>]?{_SPACE}*['"\d-]""",
        "always_true": rf"{_JOINED}(?:true|not{_SPACE}+false|\d+){_SPACE}*(?:--|#|;|/\*)",
        "comment_out": r"\w'[\s);]*(?:--[\s-]*|#\s*|/\*\s*)(?:&|$)",
        "stacked_query": (
            rf"""['"\d)]\s*;{_SPACE}*(?:(?:drop|alter|truncate|create){_SPACE}+(?:table|database|user)\b"""
            rf"|insert{_SPACE}+into\b|delete{_SPACE}+from\b|update{_SPACE}+[\w.]+{_SPACE}+set\b"
            rf"|declare{_SPACE}+@|exec(?:ute)?{_SPACE}*(?:\(|@|master\.|[sx]p_)|shutdown\s*(?:--|;))"
        ),
        "subquery": rf"(?:{_JOINED}|[=,<>]\s*)(?:\w+\s*\(\s*)*\(\s*select{_SPACE}[^&]*\bfrom\b",
        "column_count": rf"{_CLOSED}{_SPACE}*(?:order|group){_SPACE}+by{_SPACE}+\d+\s*(?:--|#|/\*|&|$)",
        "time_delay": r"\b(?:(?:pg_)?sleep\(\s*\d[\d.]*\s*\)|benchmark\(\s*\d+\s*,|waitfor\s+delay\s+')",
        "probing_function": rf"{_JOINED}(?:\d+\s*=\s*)?(?:ascii|substr(?:ing)?|extractvalue|updatexml|convert|cast)\(",
        "schema_tables": rf"\bfrom{_SPACE}+(?:information_schema\.|pg_catalog\.|mysql\.user|sqlite_master|sysobjects)",
        "file_access": r"""\bload_file\(\s*(?:['"]|0x)|\binto\s+(?:out|dump)file\s*['"]|\bxp_cmdshell\s*['"]""",
    }.items()
}


def _pattern(text: str) -> str:
    if not 0 < len(text.encode(errors="replace")) <= MAX_PATTERN_BYTES:
        raise BadValueError("the pattern is empty or too long", f"use 1 to {MAX_PATTERN_BYTES:,} bytes")
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
        raise BadValueError("the pattern holds a character that is not text", r"write bytes like \x00")
    return text


class _Patterns(Settings):
    built_ins: ClassVar[dict[str, str]]

    patterns: Annotated[dict[Name, Annotated[str, AfterValidator(_pattern)]], Field(max_length=MAX_PATTERNS)] = Field(
        default_factory=dict
    )
    """Regular expressions by name, in Hyperscan's subset of PCRE. One with a built-in pattern's name replaces it."""
    built_in: bool = True
    """Look for the built-in patterns too."""
    ignore: Annotated[OneOrMany[Name], Field(max_length=MAX_PATTERNS)] = ()
    """Built-in patterns to leave out."""

    @model_validator(mode="after")
    def _some_pattern(self) -> Self:
        check_known("built-in pattern", self.ignore, self.built_ins, "ignore")
        if not self.in_force():
            raise BadValueError("there is no pattern to look for", "give some under patterns", "patterns")
        return self

    def in_force(self) -> dict[str, str]:
        kept = {name: text for name, text in self.built_ins.items() if self.built_in and name not in self.ignore}
        return kept | self.patterns

    def for_device(self, bps: int) -> dict[str, Any]:
        # Sorted, so that a store which reorders keys does not make them other patterns.
        patterns = [list(each) for each in sorted(self.in_force().items())]
        return self.model_dump(mode="json", exclude={"built_in", "ignore"}) | {"patterns": patterns}


class InspectConfig(_Patterns):
    """What the intrusion detector looks for in each stream and datagram."""

    built_ins = INTRUSIONS

    skip_after: Annotated[int, Field(ge=1, le=10**15)] = 10**6
    """Where it is `skippable`, it leaves a TCP connection alone after this many clean bytes. Default: 1,000,000."""


class UrlFilterConfig(_Patterns):
    """What the SQL-injection filter looks for in decoded URLs and forms."""

    built_ins = INJECTIONS

    drop_cut_urls: bool = False
    """Drop a request whose URL runs past the end of its packet. Default: judge the part that is there."""


class UrlCountConfig(Settings):
    max_urls: Annotated[int, Field(ge=1, le=MAX_URLS)] = 1024
    """The size of the table. As it fills, the least requested URLs give way."""
