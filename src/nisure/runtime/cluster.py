"""Tasks on a Dask cluster.

joblib's own backend would send a task's shared arrays with every task, or scatter them so that a worker's death
can lose them. A plugin reaches each worker once, including those that join or restart later.
"""

import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib
from distributed import Client, WorkerPlugin, get_worker

from nisure.runtime.errors import InputError
from nisure.runtime.version import __version__
from nisure.runtime.workers import on_one_thread

SMALLEST_WINDOW = 64  # tasks in hand; a cluster may still be growing
SECONDS_TO_CONNECT = 15


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Send every long loop in the block to the scheduler at this address."""
    try:
        client = Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check that it runs; an address looks like "
            "tcp://HOST:8786."
        ) from error
    with client, joblib.parallel_config("dask"):
        yield


@contextmanager
def shared(client: Client, work: Callable[[Any], Any]) -> Iterator[tuple[Callable[[Any], Future[Any]], int]]:
    """A function that submits a task, and how many tasks to keep in hand."""
    name, executor = f"nisure-{secrets.token_hex(6)}", client.get_executor(pure=False)
    try:
        client.register_plugin(_Work(work, __version__), name=name)
        yield partial(executor.submit, _run, name), max(SMALLEST_WINDOW, 3 * sum(client.nthreads().values()))
    finally:
        executor.shutdown(wait=False)
        client.unregister_worker_plugin(name)


class _Work(WorkerPlugin):
    def __init__(self, work: Callable[[Any], Any], version: str) -> None:
        self.work, self.version = work, version


def _run(name: str, task: Any) -> Any:
    plugin: Any = get_worker().plugins[name]
    if plugin.version != __version__:
        raise InputError(f"A worker has nisure {__version__}, and this is {plugin.version}. Install one version.")
    return on_one_thread(plugin.work, task)
