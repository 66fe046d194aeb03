"""A small call of each analysis, with enough chunks to share out. Each takes the seed of its data."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeClassifier

import nisure
from tests.anomaly.change.small import small_cohort


def series(seed, *shape):
    rng = np.random.default_rng(0)
    labels = np.concatenate([np.repeat(rng.permutation(["a", "b"]), 3) for _ in range(6)])
    data = np.random.default_rng(seed).normal(size=(36, *shape))
    return {"labels": labels, "runs": np.repeat(range(6), 6), "rng": 0}, (data.T + 0.5 * (labels == "a")).T


def decoding(analysis, shape, **usual):
    def run(seed, **options):
        design, data = series(seed, *shape)
        return analysis(data, **design, **usual | options)

    return run


def pilots(analysis, **usual):
    return lambda seed, **options: analysis(
        *np.random.default_rng(seed).normal([[[[0.9]]], [[[0]]]], 1, (2, 20, 5, 4)), rng=0, **usual | options
    )


def group(seed, **options):
    maps = [ANALYSES["searchlight"](10 * seed + subject, scheme="blocks") for subject in range(3)]
    return nisure.group_test(maps, n_permutations=200, rng=0, **options)


def change(seed, **options):
    table, placing = small_cohort(["a", "b", "c"], seed)
    maps = nisure.change_maps(table, **placing, **options)
    return {"pairs": maps.pairs.to_dict("list"), "files": [Path(path).read_bytes() for path in maps.table.image]}


def detect(seed, **options):
    rng = np.random.default_rng(seed)
    maps, people = rng.normal(size=(64, 8, 8)), {"age": rng.uniform(20, 80, 64)}
    maps[60:, 2:5, 2:5] += 5
    model = nisure.fit_normative(
        maps[:60], {"age": people["age"][:60]}, detector="zmap", rng=0, n_jobs=options.get("n_jobs")
    )
    return model.detect(maps[60:], {"age": [50] * 4}, **options).subjects


ANALYSES = {
    "change": change,
    "detect": detect,
    "decode": decoding(nisure.decode, [20], classifier="ridge"),
    "refit": decoding(nisure.decode, [5], classifier=RidgeClassifier(), n_permutations=5),
    "searchlight": decoding(nisure.searchlight, [4, 3, 3], radius=2, n_permutations=100, scheme="volumes"),
    "spheres": decoding(nisure.searchlight, [3, 2, 2], radius=2, classifier="lda"),
    "normality": decoding(
        nisure.audit_normality,
        [5],
        classifier=["ridge", "lda"],
        n_permutations=60,
        n_distributions=5,
        distribution_size=30,
    ),
    "group": group,
    "power": pilots(nisure.power_analysis, n_studies=250),
    "power, mmd": pilots(nisure.power_analysis, test="mmd", n_studies=250),
    "compare": pilots(nisure.two_sample_test, test="cluster", n_permutations=300),
    "curves": pilots(nisure.power_curves, sizes=[10, 20]),
}


def numbers(result):
    """All of a result's fields, in a form that NumPy can compare."""
    if dataclasses.is_dataclass(result):
        return {field.name: numbers(getattr(result, field.name)) for field in dataclasses.fields(result)}
    return result.to_dict("list") if isinstance(result, pd.DataFrame) else result
