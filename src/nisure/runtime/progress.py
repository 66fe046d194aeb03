"""Progress on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 10


def tracked(items: Iterable[Item], total: int, label: str, show: bool, resumed: int = 0) -> Iterable[Item]:
    """`resumed` counts those that an earlier run finished, beside the `total` that are left."""
    if not show:
        return items
    if resumed:
        print(f"{label}: going on from {resumed / (resumed + total):.0%}", file=sys.stderr)
    if not sys.stderr.isatty():
        return _logged(items, total, label, resumed)
    from rich.console import Console
    from rich.progress import track

    return track(items, label, total=total, console=Console(stderr=True), transient=True)


def _logged(items: Iterable[Item], total: int, label: str, resumed: int) -> Iterator[Item]:
    started = last_line = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        now = time.monotonic()
        if done == 1:  # the first also paid for imports and compilation
            started = now
        elif now - last_line >= SECONDS_BETWEEN_LINES and done < total:
            left = (now - started) * (total - done) / (done - 1)
            print(f"{label}: {(resumed + done) / (resumed + total):.0%}, about {_duration(left)} left", file=sys.stderr)
            last_line = now


def _duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 120
        else f"{seconds / 60:.0f} min"
        if seconds < 7200
        else f"{seconds / 3600:.1f} h"
    )
