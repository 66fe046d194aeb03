import numpy as np

from nisure.stats.clusters import signed_clusters


def test_neighbours_of_opposite_sign_and_diagonal_ones_stay_apart():
    clusters = signed_clusters(np.array([[3.0, 4, -9], [0, 0, -2], [5, 0, 0], [0, 2, 0]]), 1)
    assert clusters.labels.tolist() == [[2, 2, 1], [0, 0, 1], [3, 0, 0], [0, 4, 0]]
    assert clusters.masses.tolist() == [9, 5, 4, 1]
    assert clusters.signs.tolist() == [-1, 1, 1, 1]
    assert clusters.sizes.tolist() == [2, 2, 1, 1]
    assert clusters.peaks.tolist() == [2, 1, 6, 10]


def test_no_cluster():
    assert signed_clusters(np.zeros((3, 3, 3)), 1).masses.size == 0
