"""The paper's null experiment: on pure noise, selective p-values are uniform and naive ones are not."""

import numpy as np
import torch
from scipy import stats

import nisure
from nisure.anomaly.detectors import cvae
from nisure.anomaly.detectors.training import train
from nisure.inputs.grids import Grid
from nisure.inputs.support import Support
from nisure.runtime.chunks import Runner
from validation.rates import rate, show

N_IMAGES, SHAPE = 1000, (16, 16)
TESTS = {
    "the paper's": {},
    "the paper's, observed interval": {"local": True},
    "largest region": {"select": "region"},
    "its peak, observed interval": {"select": "peak", "local": True},
}


def pvalues(n_images=N_IMAGES):
    """A column for each of TESTS and then the paper's naive p-value, from a CVAE trained on noise."""
    rng = np.random.default_rng(0)
    support = Support(Grid.of_array(SHAPE), np.ones(SHAPE, bool))
    weights = train(rng.normal(size=(600, 256)), rng.normal(size=(600, 2)), support, Runner(0), "cpu")
    network = cvae.restore(weights, support)
    rows = []
    for image in rng.normal(size=(n_images, *SHAPE)):
        options = {"threshold": 1.96, "covariance": 1.0, "condition": rng.normal(size=2)}
        tests = [nisure.selective_test(network, image, **options, **choices) for choices in TESTS.values()]
        rows.append([*(test.pvalue for test in tests), tests[0].naive_pvalue])
    return np.array(rows)


def row(name, values):
    uniformity, is_valid = stats.kstest(values, "uniform").pvalue, name != "naive"
    rates = {
        f"p <= {alpha}": rate(values <= alpha, **{"at_most": alpha, "at_least": alpha} if is_valid else {})
        for alpha in (0.01, 0.05, 0.1)
    }
    return {
        "p-value": name,
        **rates,
        "Kolmogorov-Smirnov p": f"{uniformity:.2g}" + " MISSED" * bool((uniformity > 0.01) != is_valid),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    show(map(row, [*TESTS, "naive"], pvalues().T))
