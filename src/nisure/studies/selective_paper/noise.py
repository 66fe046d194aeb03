"""The null experiment: images of pure noise through the trained network."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nisure.anomaly.detectors import cvae, training
from nisure.anomaly.presets import PAPER, PAPER_PERCENTILE, PAPER_SLICE_PIXELS
from nisure.anomaly.selective.api import selective_test
from nisure.inputs.grids import Grid
from nisure.inputs.support import Support
from nisure.runtime.chunks import Runner

N_FOR_THRESHOLD = 100
N_TIMED_STEPS, N_TIMED_TESTS = 10, 2


@dataclass(frozen=True)
class NoiseExperiment:
    weights: dict[str, np.ndarray]
    support: Support
    local: bool
    runner: Runner
    device: str

    def pvalues(self, count: int) -> pd.DataFrame:
        """Over the whole brain, at the 95th percentile of the error on other noise images."""
        network, region = cvae.restore(self.weights, self.support), self.support.pixels
        n_conditions = network.expand.in_features - cvae.LATENT_SIZE
        rng = self.runner.rng("noise")
        images = rng.standard_normal((count + N_FOR_THRESHOLD, region.sum()), np.float32)
        conditions = rng.standard_normal((len(images), n_conditions))
        errors = images[count:] - cvae.reconstruct(network, images[count:], conditions[count:], self.support)
        threshold = float(np.percentile(np.abs(errors), PAPER_PERCENTILE))

        def work(row: int) -> tuple[float, float]:
            image = self.support.spread(images[row])
            test = selective_test(
                network,
                image,
                threshold=threshold,
                covariance=1.0,
                condition=conditions[row],
                roi=region,
                local=self.local,
                device=self.device,
            )
            # An empty mask has no hypothesis, and so no p-value.
            return (test.pvalue, test.naive_pvalue) if test.mask.any() else (np.nan, np.nan)

        runner = self.runner.resuming(self.weights, self.support, self.local)
        with runner.stream(work, range(count), count, "Noise images", holds_gil=True) as rows:
            return pd.DataFrame(list(rows), columns=["selective", "naive"])


def hours_needed(n_training: int, n_tests: int, runner: Runner, device: str) -> tuple[float, float]:
    """For the paper's training without early stopping, and for its tests, scaled up from a little of each."""
    shape, quiet = (PAPER_SLICE_PIXELS,) * 2, Runner(runner.seed, runner.n_jobs)
    support, rng = Support(Grid.of_array(shape), np.ones(shape, bool)), runner.rng("timing")
    maps, conditions = rng.standard_normal((18, support.pixels.size)), rng.standard_normal((18, 2))
    started = time.perf_counter()
    weights = training.train(
        maps, conditions, support, quiet, device, recipe=replace(PAPER.network, most_steps=N_TIMED_STEPS)
    )
    trained = time.perf_counter()
    NoiseExperiment(weights, support, False, replace(quiet, n_jobs=1), device).pvalues(N_TIMED_TESTS)
    n_steps = np.prod(training.schedule(PAPER.network, n_training, len(shape)))
    testing = (time.perf_counter() - trained) / N_TIMED_TESTS * n_tests / runner.n_workers
    return float((trained - started) / N_TIMED_STEPS * n_steps / 3600), testing / 3600
