"""Each analysis at a usual size and at ten times that, with default options: seconds and peak memory on one core.

Each has a process of its own. Memory is its peak resident size, libraries and simulated input included.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import nisure
from nisure.datasets.scan_pairs import Scanner, region_growth, scan_pair
from nisure.datasets.template import template
from nisure.datasets.ventricles import ventricles_on
from validation.rates import show

RNG = np.random.default_rng(0)
SEEDED = {"rng": 0, "n_jobs": 1}
BRAIN = (30, 32, 30)  # as many voxels as a brain has at 4 mm


def noise(*shape):
    return RNG.standard_normal(shape, np.float32)


def blocks(analysis, n_runs, *shape, **options):
    labels = RNG.permuted(np.tile([0, 1], (n_runs, 1)), axis=1).repeat(9)
    return partial(analysis, noise(18 * n_runs, *shape), labels, runs=np.arange(18 * n_runs) // 18, **options, **SEEDED)


def pilot(analysis, n_subjects):
    maps = noise(n_subjects, *BRAIN)
    maps[:, :4, :4, :4] += 0.8
    return partial(analysis, maps, **SEEDED)


def generator(n_maps):
    maps, tags = noise(n_maps, *BRAIN), np.resize(["faces", "words"], n_maps)
    return lambda: nisure.GaussianGenerator(rng=0).fit(maps, tags).sample(100, "faces")


def network(n_maps):
    maps, tags = noise(n_maps, *BRAIN), np.resize(["faces", "words"], n_maps)
    return partial(nisure.ICWGAN(steps=20, rng=0).fit, maps, tags, n_jobs=1)


def change(n_people):
    anatomy = template(4)
    pair = scan_pair(anatomy, region_growth(ventricles_on(anatomy.grid), 0.1), Scanner(), RNG)
    folder = tempfile.TemporaryDirectory()
    paths = [Path(folder.name, f"{row}.nii") for row in range(2 * n_people)]
    for path, scan in zip(paths, [pair.first, pair.last] * n_people, strict=True):
        scan.to_filename(path)
    table = {"image": paths, "subject": np.arange(2 * n_people) // 2, "age": [70.5, 72.5] * n_people}
    return lambda: (nisure.change_maps(table, voxel_mm=4, **SEEDED), folder.cleanup())


def people(count):
    return noise(count, 48, 48), {"age": RNG.uniform(20, 80, count)}


def normative(n_people):
    return partial(nisure.fit_normative, *people(n_people), **SEEDED)


@cache
def model():
    return normative(100)()


# What is counted, its usual number, a number small enough to warm up with, and the job for a number.
JOBS = {
    "`decode`, 216 volumes": ("voxels", 600, 50, lambda count: blocks(nisure.decode, 12, count)),
    "`decode`, ridge, 600 voxels": ("runs", 12, 4, lambda count: blocks(nisure.decode, count, 600, classifier="ridge")),
    "`searchlight`, 216 volumes": (
        "voxels",
        5000,
        100,
        lambda count: blocks(nisure.searchlight, 12, 10, 10, count // 100),
    ),
    "`normality`, ridge and SVM": (
        "voxels",
        600,
        50,
        lambda count: blocks(nisure.audit_normality, 12, count, classifier=["ridge", "svm"], n_permutations=2000),
    ),
    "`group`, 100 maps of 5,000 voxels each": (
        "subjects",
        20,
        2,
        lambda count: partial(nisure.group_test, list(noise(count, 100, 10, 10, 50)), **SEEDED),
    ),
    "`power`, 28,800 voxels": ("subjects", 30, 8, partial(pilot, nisure.power_analysis)),
    "`compare`, 28,800 voxels": ("subjects", 30, 8, partial(pilot, nisure.two_sample_test)),
    "`generator`, Gaussian, 28,800 voxels": ("maps", 200, 20, generator),
    "`generator`, 20 steps of the 3-D GAN": ("maps", 200, 20, network),
    "`change`, at 4 mm": ("people", 4, 1, change),
    "`normative`, 48 x 48": ("people", 200, 60, normative),
    "`detect`, 48 x 48": ("people", 20, 1, lambda count: partial(model().detect, *people(count), n_jobs=1)),
}


def measured(job):
    started = time.process_time()
    job()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{time.process_time() - started:.2f}", f"{peak / 1e6:,.0f}"


def row(name):
    unit, usual, small, make = JOBS[name]
    with threadpool_limits(1):
        _, at_usual, at_ten_times = (measured(make(count)) for count in (small, usual, 10 * usual))
    figures = dict(zip(("s", "MB", "s at ten times", "MB at ten times"), (*at_usual, *at_ten_times), strict=True))
    return {"analysis": name, "usual size": f"{usual:,} {unit}", **figures}


def rows():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        return list(pool.map(row, JOBS))


if __name__ == "__main__":
    show(rows())
