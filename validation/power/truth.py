"""True power, from whole studies and tests written apart from nisure's."""

import numpy as np
from scipy import ndimage, special, stats
from scipy.spatial.distance import cdist, squareform

SIZES = np.array([6, 8, 10, 12, 14, 17, 20, 24, 29, 35, 42, 50, 60, 75, 95, 120, 160, 220, 330, 500])
ALPHA, N_RELABELLINGS = 0.05, 199


def true_power(population, test, design, *, roi=None, share=0, n_studies=1000, sizes=SIZES):
    """At each of `sizes`. `design` turns n into the groups' sizes."""
    if not population.effect.any() and population.stretch == 1:
        return np.full(len(sizes), ALPHA)
    rng, power = np.random.default_rng(0), np.ones(len(sizes))
    for index, n in enumerate(sizes):
        if test in ("max-t", "cluster", "t-fdr"):
            found = significant_voxels(population, test, design(n), n_studies, rng)[
                :, slice(None) if roi is None else roi
            ]
            power[index] = np.mean(found.sum(axis=1) >= max(1, share * found.shape[1]))
        else:
            rows = population if roi is None else type(population)(population.noise[:, roi], population.effect[roi])
            pvalue = PVALUES.get(test, lambda groups, rng: test(*groups))
            power[index] = np.mean([pvalue(rows.draw(design(n), rng), rng) <= ALPHA for _ in range(n_studies)])
        if power[index] > 0.96:
            break
    return np.maximum.accumulate(power)


def significant_voxels(population, test, sizes, n_studies, rng):
    """(study, voxel). The family-wise thresholds come from the same studies with no effect."""
    n_rows, dof = len(population.noise), sum(sizes) - len(sizes)
    signed, counts = np.zeros((len(sizes), n_studies, n_rows), np.float32), np.zeros((n_studies, n_rows), np.float32)
    for study in range(n_studies):
        rows, signs = population.weights(sizes, rng)
        np.add.at(signed[:, study], (np.repeat(range(len(sizes)), sizes), rows), signs)
        counts[study] = np.bincount(rows, minlength=n_rows)
    means = [total @ population.noise / n for total, n in zip(signed, map(int, sizes), strict=True)]
    scatter = counts @ population.noise**2 - sum(int(n) * mean**2 for n, mean in zip(sizes, means, strict=True))
    errors = np.sqrt(scatter * float(sum(1 / n for n in sizes) / dof))
    null = (means[0] - sum(means[1:])) / errors
    t = null + population.effect / errors
    if test == "max-t":
        return np.abs(t) > np.quantile(np.abs(null).max(axis=1), 1 - ALPHA)
    if test == "t-fdr":
        pvalues, small = np.ones(t.shape), np.abs(t) > 1.9
        pvalues[small] = 2 * special.stdtr(dof, -np.abs(t[small]))
        return stats.false_discovery_control(pvalues, axis=1) <= ALPHA
    forming = stats.t.isf(0.0005, dof)
    critical = np.quantile([cluster_masses(each, population, forming).max() for each in null], 1 - ALPHA)
    return np.array([cluster_masses(each, population, forming) > critical for each in t])


def cluster_masses(t, population, forming):
    """For each voxel, the mass of its cluster."""
    masses = np.zeros(len(t))
    for excess in (t - forming, -t - forming):
        labels = ndimage.label(population.volumes(excess > 0))[0][population.inside]
        masses += np.bincount(labels, np.maximum(excess, 0))[labels]
    return masses


def _relabelled(groups, rng):
    """Signs for the pooled rows, the true ones first. One group is pooled with its mirror image."""
    sizes = [len(group) for group in groups]
    if len(groups) == 2:
        signs = np.tile(np.repeat([1.0, -1.0], sizes), (N_RELABELLINGS + 1, 1))
        return np.concatenate(groups), np.r_[signs[:1], rng.permuted(signs[1:], axis=1)]
    signs = np.r_[np.ones((1, sizes[0])), rng.choice([-1, 1], (N_RELABELLINGS, sizes[0]))]
    return np.r_[groups[0], -groups[0]], np.c_[signs, -signs]


def _squared_distances(rows):
    products = (rows @ rows.T).astype(float)
    distances = np.maximum(np.diag(products)[:, None] + np.diag(products) - 2 * products, 0)
    return distances, np.median(squareform(distances, checks=False))


def mmd_pvalue(groups, rng):
    """For equal groups."""
    rows, signs = _relabelled(groups, rng)
    distances, width = _squared_distances(rows)
    statistics = ((signs @ np.exp(-distances / width / 2)) * signs).sum(axis=1)
    return np.mean(statistics >= statistics[0] - 1e-9)


def l1_statistic(features):
    """Scetbon and Varoquaux's, from each group's features (..., subject, location)."""
    centred = [each - each.mean(axis=-2, keepdims=True) for each in features]
    covariance = sum(each.mT @ each / (each.shape[-2] * (each.shape[-2] - 1)) for each in centred)
    difference = features[0].mean(axis=-2) - sum(each.mean(axis=-2) for each in features[1:])
    values, vectors = np.linalg.eigh(covariance)
    whitened = vectors @ ((vectors.mT @ difference[..., None]) / np.sqrt(np.maximum(values, 1e-20))[..., None])
    return np.abs(whitened).sum(axis=(-2, -1))


def l1_pvalue(groups, rng):
    rows, signs = _relabelled(groups, rng)
    locations = rows.mean(axis=0) + rng.normal(size=(5, len(rows))) @ (rows - rows.mean(axis=0)) / np.sqrt(len(rows))
    features, n = np.exp(-cdist(rows, locations, "sqeuclidean") / (2 * _squared_distances(rows)[1])), len(groups[0])
    if len(groups) == 2:
        statistics = l1_statistic(np.split(features[np.argsort(-signs, axis=1)], [n], axis=1))
    else:
        statistics = l1_statistic([signs[:, :n, None] * (features[:n] - features[n:])])
    return np.mean(statistics >= statistics[0] - 1e-9)


def pca_hotelling_pvalue(groups, rng, k=10):
    """With components refitted in every study. For equal groups."""
    rows = np.concatenate(groups)
    rows = rows - rows.mean(axis=0) * (len(groups) == 2)
    if len(rows) < k + len(groups):
        return 1.0
    contrast = np.repeat([1, -1][: len(groups)], len(groups[0])) / np.sqrt(len(rows))
    explained = np.sum((contrast @ np.linalg.eigh((rows @ rows.T).astype(float))[1][:, -k:]) ** 2)
    return special.betaincc(k / 2, (len(rows) - len(groups) + 1 - k) / 2, min(explained, 1))


def mean_pvalue(groups, rng):
    means, dof = [group.mean(axis=1) for group in groups], sum(map(len, groups)) - len(groups)
    variance = sum(len(each) * each.var() for each in means) / dof * sum(1 / len(each) for each in means)
    return 2 * special.stdtr(dof, -abs(means[0].mean() - sum(each.mean() for each in means[1:])) / np.sqrt(variance))


PVALUES = {"mmd": mmd_pvalue, "mmd-l1": l1_pvalue, "hotelling": pca_hotelling_pvalue, "roi-mean": mean_pvalue}
