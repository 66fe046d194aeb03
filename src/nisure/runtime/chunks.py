"""The one runner for long loops: fixed chunks, a random stream for each, workers and progress."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import ThreadpoolController

from nisure.runtime.errors import InputError, check_count
from nisure.runtime.progress import tracked

Task = TypeVar("Task")
Output = TypeVar("Output")
RandomState = int | np.random.Generator | np.random.SeedSequence | np.random.RandomState | None

LARGEST_SEED = 2**53  # the largest integer that every JSON reader keeps exactly


@dataclass(frozen=True)
class Runner:
    """Runs tasks so that the outcome depends on the seed alone, never on the number of workers."""

    seed: int
    n_jobs: int | None = None
    progress: bool = False

    @classmethod
    def of(cls, rng: RandomState, n_jobs: int | None, progress: bool) -> "Runner":
        if n_jobs == 0:
            raise InputError("n_jobs is 0. Give a number of workers, or -1 for all cores.")
        if n_jobs is not None:
            check_count("n_jobs", n_jobs, -1024, 4096)
        if rng is None or isinstance(rng, np.random.Generator | np.random.SeedSequence | np.random.RandomState):
            rng = int(np.random.default_rng(rng).integers(LARGEST_SEED))
        return cls(check_count("The seed", rng, 0, LARGEST_SEED), n_jobs, progress)

    @property
    def n_workers(self) -> int:
        return int(effective_n_jobs(self.n_jobs))

    def rng(self, purpose: str, index: int = 0) -> np.random.Generator:
        """An independent stream, the same whenever it is asked for by the same name and index."""
        return np.random.default_rng([zlib.crc32(purpose.encode()), index, self.seed])

    def map(self, work: Callable[[Task], Output], tasks: Sequence[Task], label: str) -> list[Output]:
        """`work(task)` for each task, in order."""
        with self.stream(work, tasks, len(tasks), label) as outputs:
            return list(outputs)

    @contextmanager
    def stream(
        self, work: Callable[[Task], Output], tasks: Iterable[Task], total: int, label: str, *, holds_gil: bool = False
    ) -> Iterator[Iterable[Output]]:
        """The `total` outputs as they come, in order. Work that holds Python's lock goes to processes, not threads."""
        n_jobs, prefer = self.n_jobs if total > 1 else 1, "processes" if holds_gil else "threads"
        # Workers are the only parallelism, which also keeps rounding the same for any number of them.
        with library_threads(1), Parallel(n_jobs, prefer=prefer, return_as="generator") as parallel:
            yield tracked(parallel(delayed(work)(task) for task in tasks), total, label, self.progress)

    def simulate(
        self, draw: Callable[[int, np.random.Generator], np.ndarray], total: int, size: int, label: str
    ) -> np.ndarray:
        """`total` random rows, from `draw(count, rng)` on chunks of `size`. The label names the stream."""

        def work(chunk: slice) -> np.ndarray:
            return draw(chunk.stop - chunk.start, self.rng(label, chunk.start))

        return np.concatenate(self.map(work, chunks(total, size), label))


def chunks(total: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@contextmanager
def library_threads(count: int) -> Iterator[None]:
    """Hold BLAS, and torch if it is in use, to `count` threads."""
    with ExitStack() as restore:
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        restore.enter_context(_thread_pools(len(sys.modules)).limit(limits=count, user_api="blas"))
        yield


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> ThreadpoolController:
    """The search for loaded libraries takes milliseconds, and only an import can add one."""
    return ThreadpoolController()
