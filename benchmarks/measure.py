"""Timing and memory."""

import time
import tracemalloc


def seconds(work, repeats=5, budget=3.0):
    """The best of a first run and a few repeats. A slow job runs only until `budget` is spent."""
    times = []
    while len(times) <= repeats and (len(times) < 2 or sum(times) < budget):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_mb(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}"


def ratio(value, target):
    return f"{value:,.{int(value < 10)}f}x" + " MISSED" * bool(value < target)
