import subprocess
import sys

import joblib
import numpy as np
import pytest

from nisure import InputError
from nisure.runtime import progress
from nisure.runtime.chunks import Runner


def simulate(runner):
    return runner.simulate(lambda count, rng: rng.normal(size=count), 103, 10, "draws")


def test_draws_depend_on_the_seed_and_not_on_the_workers():
    alone = simulate(Runner(5))
    assert len(np.unique(alone)) == 103
    np.testing.assert_array_equal(simulate(Runner(5, n_jobs=2)), alone)
    with joblib.parallel_config("loky"):
        np.testing.assert_array_equal(simulate(Runner(5, n_jobs=2)), alone)
    assert not np.isin(simulate(Runner(6)), alone).any()


def test_a_generator_or_none_becomes_a_seed_that_repeats_the_run():
    runner = Runner.of(np.random.default_rng(1), None, False)
    np.testing.assert_array_equal(simulate(runner), simulate(Runner.of(runner.seed, None, False)))
    assert Runner.of(None, None, False).seed != Runner.of(None, None, False).seed


@pytest.mark.parametrize(("rng", "n_jobs"), [(-1, 1), ("zero", 1), (1.5, 1), (0, 0)])
def test_bad_seeds_and_workers_are_refused(rng, n_jobs):
    with pytest.raises(InputError):
        Runner.of(rng, n_jobs, False)


def test_progress_goes_to_standard_error_as_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    assert Runner(0, progress=True).map(abs, [-1, -2, -3, -4], "Working") == [1, 2, 3, 4]
    out, err = capsys.readouterr()
    assert out == ""
    assert "Working: 50%" in err


def test_a_kernel_runs_where_it_cannot_be_cached():
    # Code given on the command line has no folder for a cache.
    code = "from nisure.runtime.jit import kernel\n@kernel\ndef twice(x): return 2 * x\nprint(twice(21))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "42\n"
