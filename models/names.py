"""Comparing names, and making them unique."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable


def unique_names(wanted: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """The names as given, but for repeats, which become NAME-2, NAME-3 and so on."""
    names = list(wanted)
    seen = Counter(list(reserved))
    taken = {*names, *seen}
    result = []
    for name in names:
        seen[name] += 1
        unique = name
        if seen[name] > 1:
            while (unique := f"{name}-{seen[name]}") in taken:
                seen[name] += 1
            taken.add(unique)
        result.append(unique)
    return result


def folded(name: str) -> str:
    """A name without what people and spreadsheets vary: letter case, spacing and the encoding of accents."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def natural(name: str) -> tuple[str, str]:
    """A key by which server-a-9 comes before server-a-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
