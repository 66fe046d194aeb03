import os
import pickle
import signal
import time

import joblib
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

import nisure
from nisure.runtime import workers
from nisure.runtime.chunks import Runner
from tests.inputs.bids_tree import write_bids
from tests.runtime.analyses import ANALYSES, numbers


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    # A wildcard listener would make Dask look for its own address on the network.
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster, cluster.get_client() as client:
        yield client


def dying_once(flag):
    def work(task):
        if task == 5 and os.getpid() != parent and not flag.exists():
            flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.01)
        return shared[task]

    parent, shared = os.getpid(), np.arange(12.0) ** 2
    return work


@pytest.mark.parametrize("name", ANALYSES)
def test_one_worker_two_and_a_cluster_give_the_same_numbers(name, client):
    alone = numbers(ANALYSES[name](0, n_jobs=1))
    np.testing.assert_equal(numbers(ANALYSES[name](0, n_jobs=2)), alone)
    n_before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    with joblib.parallel_config("dask"):
        np.testing.assert_equal(numbers(ANALYSES[name](0)), alone)
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > n_before


def test_shared_arrays_reach_each_worker_once(client):
    class Counted:
        def __reduce__(self):
            pickled.append(1)
            return np.ones, (3,)

    pickled, shared = [], Counted()
    with joblib.parallel_config("dask"):
        assert Runner(0).map(lambda task: task * shared.sum(), range(40), "Working") == list(range(0, 120, 3))
    assert len(pickled) <= 2


def test_the_command_spreads_participants_over_a_cluster(client, command, tmp_path, rng):
    options = [write_bids(tmp_path / "bids", rng, participants=("01", "02")), "--condition-column", "picture"]
    options += ["--classifier", "ridge", "--confounds", "none"]
    assert command("decode", *options, "--scheduler", client.scheduler.address) == command(
        "decode", *options, out="local"
    )


def test_a_scheduler_that_does_not_answer_is_named(command, capsys):
    with pytest.raises(SystemExit, match="2"):
        command("power", "--generator", "gaussian", "--scheduler", "nonsense://127.0.0.1:1")
    assert "No Dask scheduler" in capsys.readouterr().err


def test_a_cluster_worker_that_is_killed_changes_nothing(client, tmp_path):
    with joblib.parallel_config("dask"):
        assert Runner(0).map(dying_once(tmp_path / "died"), range(12), "Working") == [at**2 for at in range(12)]
    assert (tmp_path / "died").exists()


def test_a_local_process_that_is_killed_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_WORTH_PROCESSES", 0)
    with Runner(0, 2).stream(dying_once(tmp_path / "died"), range(12), 12, "Working", holds_gil=True) as outputs:
        assert list(outputs) == [at**2 for at in range(12)]
    assert (tmp_path / "died").exists()


def test_a_small_job_starts_no_processes():
    with Runner(0, 2).stream(lambda task: os.getpid(), range(20), 20, "Working", holds_gil=True) as outputs:
        assert set(outputs) == {os.getpid()}


def test_workers_keep_within_the_allocation(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    assert [Runner(0, n_jobs).n_workers for n_jobs in (-1, -2, -9, 6, None)] == [4, 3, 1, 6, 1]


def test_libraries_have_one_thread_throughout_a_call_and_get_theirs_back(rng):
    def threads():
        return {torch.get_num_threads(), *(pool["num_threads"] for pool in threadpool_info())}

    seen = set()
    with workers.library_threads(2):
        nisure.two_sample_test(rng.normal(size=(9, 2)), test=lambda rows: seen.update(threads()) or 0.5)
        assert (seen, threads()) == ({1}, {2})


def test_a_runner_travels_as_its_seed_alone(tmp_path):
    assert pickle.loads(pickle.dumps(Runner(7, 4, True, tmp_path).resuming(np.ones(9)))) == Runner(7, 1)
