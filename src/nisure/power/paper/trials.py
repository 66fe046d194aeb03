"""The p-values of repeated studies at each size. A trial's studies are nested, so its subjects are drawn once."""

from collections.abc import Callable, Sequence

import numpy as np

from nisure.inputs.support import Support
from nisure.power.groups import Groups
from nisure.power.question import PlannedTest
from nisure.power.tests import fdr, hotelling
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError

Draw = Callable[[int, np.random.Generator], np.ndarray]  # so many subjects, as rows

VALUES_IN_A_CHUNK, MOST_TRIALS_IN_A_CHUNK = 2**21, 25
FEWEST_SUBJECTS = 3


def trial_pvalues(
    sources: Sequence[Draw],
    tests: Sequence[PlannedTest],
    support: Support | None,
    sizes: np.ndarray,
    n_trials: int,
    alpha: float,
    runner: Runner,
    label: str,
) -> np.ndarray:
    """(trial, test, size); 1 where a study is too small for the test."""
    n_features, possible = sources[0](1, runner.rng("shape")).shape[1], sizes >= FEWEST_SUBJECTS

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        rows = np.array([source(count * sizes[-1], rng).reshape(count, sizes[-1], -1) for source in sources], float)
        pvalues = np.ones((count, len(tests), len(sizes)))
        for index, test in enumerate(tests):
            pvalues[:, index, possible] = _pvalues(
                rows, test, support, sizes[possible], max(199, round(10 / alpha) - 1), rng
            )
        return pvalues

    size = min(MOST_TRIALS_IN_A_CHUNK, VALUES_IN_A_CHUNK // (n_features * int(sizes[-1])))
    return runner.simulate(draw, n_trials, size, label)


def _pvalues(
    rows: np.ndarray,
    test: PlannedTest,
    support: Support | None,
    sizes: np.ndarray,
    n_relabellings: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """(trial, size), from `rows` (group, trial, subject, feature)."""
    if test.reduce is not None:
        rows = test.reduce(rows.reshape(-1, rows.shape[3])).reshape(*rows.shape[:3], -1)
    if test.run in (fdr.run, hotelling.run):
        return _from_running_sums(rows, sizes, test.run is hotelling.run)
    studies = [[Groups(tuple(trial[:, :n])) for n in sizes] for trial in rows.swapaxes(0, 1)]
    return np.array(
        [
            [test.run(study, support, n_relabellings, Runner.of(rng, 1, False)).pvalue for study in own]
            for own in studies
        ]
    )


def _from_running_sums(rows: np.ndarray, sizes: np.ndarray, is_hotelling: bool) -> np.ndarray:
    """Both tests need only the sums and products of what was added."""
    k, n, dof = rows.shape[-1], sizes[:, None], 2 * sizes - 2
    if is_hotelling and dof[-1] < k:
        raise InputError("Hotelling's test needs more subjects than features. Reduce them with n_components.")
    rows = rows - rows[:1, :1, :1]  # a large common offset would cost the sums their digits
    parts = np.split(rows, sizes[:-1], axis=2)
    means = np.cumsum([np.ones(part.shape[2]) @ part for part in parts], axis=0).transpose(1, 2, 0, 3) / n
    difference = (means[0] - means[1]) * np.sqrt(n / 2)
    if not is_hotelling:
        squares = np.cumsum([np.einsum("gtsf,gtsf->tf", part, part) for part in parts], axis=0).swapaxes(0, 1)
        variances = (squares - n * (means**2).sum(axis=0)) / dof[:, None]
        return fdr.simes_pvalue(difference / np.sqrt(np.maximum(variances, 1e-300)), dof[:, None])
    products = np.cumsum([(part.mT @ part).sum(axis=0) for part in parts], axis=0).swapaxes(0, 1)
    scatter = products - n[..., None] * (np.moveaxis(means, 0, -1) @ np.moveaxis(means, 0, -2))
    scatter[..., range(k), range(k)] *= 1 + 1e-12  # a resampled study can repeat too few subjects to be inverted
    pvalues, large = np.ones(difference.shape[:2]), dof >= k
    solved = np.linalg.solve(scatter[:, large], difference[:, large, :, None])[..., 0]
    squared = np.abs(np.einsum("tsf,tsf->ts", solved, difference[:, large])) * dof[large]
    pvalues[:, large] = hotelling.hotelling_pvalue(squared, k, dof[large])
    return pvalues
