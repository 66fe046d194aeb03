"""The paper's three claims over repeated runs: the n for 80% power by each test and strategy."""

import nibabel
import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import nisure
from nisure.studies.power_paper.experiment import gaussians
from validation.generators import TAGS, woo_volumes
from validation.rates import show

TESTS, N_TRIALS = ["t-fdr", "mmd-l1", "mmd"], 50


def gaussian(seed):
    generator, sizes = nisure.MLPGAN(preset="paper"), [10, 20, 30, 40, 55, 75, 100, 140]
    return nisure.power_curves(*gaussians(), test=TESTS, generator=generator, sizes=sizes, n_trials=N_TRIALS, rng=seed)


def woo(tag, seed):
    """At 12 mm, where the 3-D GAN trains in minutes."""
    volumes, has_tag = woo_volumes(3), np.array([tag in each for each in TAGS.values()])
    affine = np.diag([12.0, 12, 12, 1])
    images = [nibabel.Nifti1Image(volume, affine) for volume in np.concatenate(volumes)]
    table = {"image": images, "tags": np.repeat(np.where(has_tag, tag, "other"), volumes.shape[1])}
    sizes = [10, 20, 35, 55, 80, 120, 170, 240]
    options = {"test": TESTS, "generator": nisure.ICWGAN(), "n_components": 10, "sizes": sizes, "n_trials": N_TRIALS}
    return nisure.power_curves(table, tags=tag, rng=seed, **options)


def rows(name, results):
    needed = pd.concat([result.needed.assign(run=run) for run, result in enumerate(results)]).fillna(np.inf)
    for test, own in needed.groupby("test", sort=False):
        sizes = own.pivot(index="run", columns="strategy", values="n")
        spans = {
            each: f"{n.median():.0f} ({n.min():.0f} to {n.max():.0f})".replace("inf", "over")
            for each, n in sizes.items()
        }
        safer = f"{(sizes.synthetic > sizes.bootstrap).sum()} of {len(sizes)}"
        yield {"data": name, "test": test, **spans, "synthetic n is the larger": safer}


if __name__ == "__main__":
    run = Parallel(-1)
    table = [*rows("Gaussian", run(delayed(gaussian)(seed) for seed in range(6)))]
    for tag in ("aversive", "social"):
        table += rows(f"Woo, {tag}", run(delayed(woo)(tag, seed) for seed in range(2)))
    show(table)
