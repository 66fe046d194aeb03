"""The demo's input files, and the truth behind each."""

from pathlib import Path

import numpy as np

from nisure.datasets.scan_pairs import Scanner, ageing_rates, scan_pair
from nisure.datasets.simulators import PairedPopulation, block_experiment
from nisure.datasets.template import template
from nisure.datasets.ventricles import ventricles_on
from nisure.inputs.visits import DAYS_A_YEAR
from nisure.report.export import write_tsv
from nisure.runtime.chunks import Runner
from nisure.studies.true_power import true_max_t_power

N_RUNS, N_PILOT, N_HEALTHY, N_HEALTHY_VISITORS = 10, 30, 140, 4
SCAN_VOXEL_MM, LESION_SIGMA_MM = 4, 8
# Where each patient's lesion is, in millimetres, and its peak change in percent a year.
LESIONS = {
    "patient-1": ((28, -16, -20), -10.0),
    "patient-2": ((-14, -16, 22), 10.0),
    "patient-3": ((-48, -16, 38), -10.0),
}


def write_experiment(folder: Path, runner: Runner) -> None:
    anatomy = template(8)
    experiment = block_experiment(anatomy, N_RUNS, runner.rng("experiment"))
    anatomy.image(experiment.bold).to_filename(folder / "bold.nii.gz")
    anatomy.image(experiment.region).to_filename(folder / "ventral_temporal.nii.gz")
    write_tsv(folder / "labels.tsv", {"label": experiment.labels, "run": experiment.runs})


def write_pilot(folder: Path, runner: Runner) -> int:
    """Returns the number of subjects that truly gives 80% power."""
    anatomy, rng = template(8), runner.rng("pilot")
    population = PairedPopulation.with_insular_effect(anatomy, peak=0.95)
    (folder / "pilot").mkdir()
    rows = []
    for condition, maps in zip(("task", "control"), population.draw(N_PILOT, rng), strict=True):
        for number, values in enumerate(maps, start=1):
            rows.append((f"pilot/sub-{number:02}_{condition}.nii.gz", f"sub-{number:02}", condition))
            anatomy.image(values).to_filename(folder / rows[-1][0])
    write_tsv(folder / "pilot.tsv", dict(zip(("image", "subject", "condition"), zip(*rows, strict=True), strict=True)))
    anatomy.image(anatomy.brain).to_filename(folder / "brain.nii.gz")

    sizes = np.arange(15, 46)
    power = true_max_t_power(
        population.noise(2000, rng)[:, anatomy.brain], population.effect[anatomy.brain], sizes, runner
    )
    return int(sizes[np.argmax(power >= 0.8)])


def write_scans(folder: Path, runner: Runner) -> float:
    """Two coarse T1 scans of each person. Everyone ages, and patients also have a lesion.

    Returns the true mean growth of the ventricles, in percent a year.
    """
    anatomy, rng = template(SCAN_VOXEL_MM), runner.rng("cohorts")
    clinic = [*LESIONS, *(f"healthy-{number}" for number in range(1, N_HEALTHY_VISITORS + 1))]
    people = [*clinic, *(f"control-{number:03}" for number in range(1, N_HEALTHY + 1))]
    ages, days = rng.uniform(55, 85, len(people)).round(1), rng.integers(550, 1500, len(people))
    paths = [f"scans/{person}_visit-{visit}_T1w.nii.gz" for person in people for visit in (1, 2)]
    ventricles = ventricles_on(anatomy.grid)
    (folder / "scans").mkdir()

    def scan(index: int) -> float:
        person, own = people[index], runner.rng("scans", index)
        rates = ageing_rates(anatomy, ventricles, ages[index], own)
        if person in LESIONS:
            centre, peak = LESIONS[person]
            rates += peak * anatomy.blob(centre, LESION_SIGMA_MM)
        pair = scan_pair(anatomy, rates / 100 * days[index] / DAYS_A_YEAR, Scanner(noise=0.015), own)
        for path, image in zip(paths[2 * index : 2 * index + 2], (pair.first, pair.last), strict=True):
            values = np.asarray(image.dataobj)
            anatomy.grid.image((255 * values / values.max()).round().astype(np.uint8)).to_filename(folder / path)
        return 100 * pair.change[ventricles].mean() * DAYS_A_YEAR / days[index]

    cohorts = ["clinic"] * len(clinic) + ["reference"] * N_HEALTHY
    own = {"subject": np.array(people), "cohort": np.array(cohorts), "age_at_first": ages}
    times = {"days_since_first": np.outer(days, (0, 1)).ravel()}
    write_tsv(
        folder / "scans.tsv", {"image": paths, **{name: np.repeat(each, 2) for name, each in own.items()}, **times}
    )
    return float(np.mean(runner.map(scan, range(len(people)), "Simulating scans")))
