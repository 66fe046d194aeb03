"""Numbers and lists as notes, errors and verdicts spell them."""

import re
from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def dimensions(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape))


def pvalue_text(pvalue: float) -> str:
    return f"{pvalue:.3g}"


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that a label cannot drive a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)
