from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from nisure.decoding.relabelling import relabel


def relabelled(runs, n_permutations, rng, symmetric=True):
    return relabel(
        np.concatenate(runs),
        np.repeat(range(len(runs)), list(map(len, runs))),
        n_permutations,
        rng,
        symmetric=symmetric,
    )


@pytest.mark.parametrize(
    "runs",
    [
        ([0, 1], [1, 0], [0, 1, 1, 0]),
        ([1, 0, 0], [1, 1], [0, 1]),
        ([1, 0, 0, 1],),
        ([2, 0, 2, 1, 1, 0], [1, 2, 0]),
        ([0, 1, 2], [2, 2, 0]),
    ],
)
def test_enumeration_matches_brute_force_with_mirror_images_counted_once(rng, runs):
    everything = {sum(choice, ()) for choice in product(*(set(permutations(run)) for run in runs))}
    renamings = list(permutations(range(max(map(max, runs)) + 1)))

    def mirrors(labellings):
        return {tuple(names[label] for label in labels) for labels in labellings for names in renamings}

    ours = relabelled(runs, 1000, rng)
    listed = set(map(tuple, ours.labels.tolist()))
    assert ours.exact
    assert ours.labels[0].tolist() == np.concatenate(runs).tolist()
    assert (
        len(listed)
        == len(ours.labels)
        == len(everything) // (len(renamings) if mirrors(everything) == everything else 1)
    )
    assert listed <= everything <= mirrors(listed)
    assert set(map(tuple, relabelled(runs, 1000, rng, symmetric=False).labels.tolist())) == everything


def test_sampled_relabellings_stay_within_runs_and_are_uniform(rng):
    ours = relabelled([[0, 1, 1, 0], *[[1, 0, 0]] * 12], 3000, rng)
    assert (ours.exact, len(ours.labels)) == (False, 3001)
    assert (ours.labels[:, 4:].reshape(3001, 12, 3).sum(axis=2) == 1).all()
    counts = np.unique(ours.labels[1:, :4], axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.01
