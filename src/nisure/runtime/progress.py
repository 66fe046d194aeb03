"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 10


def tracked(items: Iterable[Item], total: int, label: str, show: bool) -> Iterable[Item]:
    if not show:
        return items
    if not sys.stderr.isatty():
        return _logged(items, total, label)
    from rich.console import Console
    from rich.progress import track

    return track(items, label, total=total, console=Console(stderr=True), transient=True)


def _logged(items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    started = last_line = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES and done < total:
            left = (now - started) * (total - done) / done
            print(f"{label}: {done / total:.0%}, about {left:.0f} s left", file=sys.stderr)
            last_line = now
