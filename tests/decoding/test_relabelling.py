from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from nisure.decoding.design import Design
from nisure.decoding.relabelling import relabel


def design(*runs):
    labels = np.concatenate(runs)
    run_of, rows = np.repeat(range(len(runs)), list(map(len, runs))), np.arange(len(labels))
    return Design(("a", "b"), rows, labels, run_of, tuple(map(str, runs)), rows, "sample", False)


@pytest.mark.parametrize("runs", [([0, 1], [1, 0], [0, 1, 1, 0]), ([1, 0, 0], [1, 1], [0, 1]), ([1, 0, 0, 1], [0, 1])])
def test_enumeration_matches_brute_force_with_mirror_images_counted_once(rng, runs):
    everything = {sum(choice, ()) for choice in product(*(set(permutations(run)) for run in runs))}
    mirrors = {tuple(1 - label for label in labels) for labels in everything}
    ours = relabel(design(*runs), "blocks", 1000, rng)
    listed = set(map(tuple, ours.labels.tolist()))
    assert ours.exact
    assert ours.labels[0].tolist() == np.concatenate(runs).tolist()
    assert len(listed) == len(ours.labels) == len(everything) // (2 if mirrors == everything else 1)
    assert listed <= everything <= listed | {tuple(1 - label for label in labels) for labels in listed}


def test_sampled_relabellings_stay_within_runs_and_are_uniform(rng):
    ours = relabel(design([0, 1, 1, 0], *[[1, 0, 0]] * 12), "blocks", 3000, rng)
    assert (ours.exact, len(ours.labels)) == (False, 3001)
    assert (ours.labels[:, 4:].reshape(3001, 12, 3).sum(axis=2) == 1).all()
    counts = np.unique(ours.labels[1:, :4], axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > 0.01
