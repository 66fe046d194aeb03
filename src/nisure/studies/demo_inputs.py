"""The demo's input files, and the truth behind each."""

from pathlib import Path

import numpy as np

from nisure.datasets.simulators import PairedPopulation, block_experiment, change_maps
from nisure.datasets.template import template
from nisure.report.export import write_tsv
from nisure.runtime.chunks import Runner
from nisure.studies.true_power import true_max_t_power

N_RUNS, N_PILOT, N_HEALTHY, N_HEALTHY_VISITORS = 10, 30, 340, 4
# Where each patient's lesion is, in millimetres, and its peak change in percent a year.
LESIONS = {"patient-1": ((28, -16, -20), -6.0), "patient-2": ((-14, -16, 22), 6.0), "patient-3": ((-48, -16, 38), -5.0)}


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


def write_cohorts(folder: Path, runner: Runner) -> None:
    anatomy, rng = template(2, coronal_slice=True), runner.rng("cohorts")
    (folder / "change").mkdir()
    cohorts = {
        "healthy": [f"control-{number:03}" for number in range(1, N_HEALTHY + 1)],
        "clinic": [*LESIONS, *(f"healthy-{number}" for number in range(1, N_HEALTHY_VISITORS + 1))],
    }
    for name, people in cohorts.items():
        ages, intervals = rng.uniform(55, 85, len(people)).round(1), rng.uniform(1, 5, len(people)).round(1)
        paths = [f"change/{person}.nii.gz" for person in people]
        for person, path, values in zip(people, paths, change_maps(anatomy, ages, intervals, rng), strict=True):
            if person in LESIONS:
                centre, peak = LESIONS[person]
                values += peak * anatomy.blob(centre, 6)
            anatomy.image(values).to_filename(folder / path)
        write_tsv(folder / f"{name}.tsv", {"image": paths, "subject": people, "age": ages, "interval": intervals})
