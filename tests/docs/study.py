"""The files and variables that the manual's examples take for granted, as small as each analysis allows."""

import shutil

import nibabel
import numpy as np
import pandas as pd
import torch
from scipy import ndimage

import nisure
from nisure.datasets.scan_pairs import Scanner, scan_pair
from nisure.datasets.template import Anatomy
from nisure.inputs.grids import Grid
from tests.inputs.bids_tree import AFFINE, SHAPE, write_bids

N_RUNS, N_HEALTHY, N_PATIENTS = 6, 60, 2
TAGS = [["social", "aversive"], ["social"], ["physical", "aversive"]]
AROUND_THE_VENTRICLES = Grid((20, 20, 20), nibabel.affines.from_matvec(4 * np.eye(3), [-38, -50, -26]))


def write_study(folder, rng):
    corner = np.zeros(SHAPE)
    corner[:2, :2, :2] = 1
    for name, values in {"mask": np.ones(SHAPE), "brain": np.ones(SHAPE), "region": corner}.items():
        _save(folder / f"{name}.nii.gz", values)
    _save(folder / "regions.nii.gz", 1 + corner)
    _write_series(folder, corner, rng)
    _write_bids(folder, rng)
    _write_maps(folder, "pilot", "condition", ["task", "control"], corner, rng)
    _write_maps(folder, "maps", "tags", list(map(",".join, TAGS)), corner, rng)
    _write_maps(folder, "tagged", "tags", ["visual", "motor", "auditory", "visual,auditory"], corner, rng)
    _write_cohort(folder, rng)
    _write_scans(folder, rng)


def variables(rng):
    people = pd.DataFrame({"age": rng.uniform(55, 85, N_HEALTHY), "interval": rng.uniform(1, 3, N_HEALTHY)})
    return {
        "nisure": nisure,
        "maps": nibabel.Nifti1Image(rng.normal(size=(*SHAPE, 36)), AFFINE),
        "tags": TAGS * 12,
        "subjects": np.repeat(range(12), 3),
        "healthy": people,
        "healthy_maps": rng.normal(size=(N_HEALTHY, 8, 8)),
        "patients": people[:N_PATIENTS],
        "patient_maps": rng.normal(size=(N_PATIENTS, 8, 8)),
        "network": _Conditioned(),
        "image": rng.normal(size=(8, 8)) + 4 * np.eye(8),
        "covariates": np.array([0.1, 0.2]),
        "ventricles": np.ones((8, 8), bool),
    }


class _Conditioned(torch.nn.Module):
    def forward(self, image, condition):
        return torch.nn.functional.avg_pool2d(image, 3, 1, 1) + condition.sum()


def _save(path, values, affine=AFFINE):
    nibabel.Nifti1Image(np.float32(values), affine).to_filename(path)
    return path.name


def _write_table(path, columns):
    pd.DataFrame(columns).to_csv(path, sep="\t", index=False)


def _write_series(folder, corner, rng):
    orders = rng.permuted([["face", "house"]] * N_RUNS, axis=1)
    labels = np.repeat([["rest", first, "rest", second] for first, second in orders], 5)
    runs = np.repeat(range(1, N_RUNS + 1), 20)
    _write_table(folder / "labels.tsv", {"label": labels, "run": runs})
    bold, *others = rng.normal(100, 1, (3, *SHAPE, len(labels))) + corner[..., None] * (labels == "face")
    _save(folder / "bold.nii.gz", bold)
    for run, order in enumerate(orders, start=1):
        _save(folder / f"run-{run}_bold.nii.gz", bold[..., runs == run])
        (folder / f"run-{run}_bold.json").write_text('{"RepetitionTime": 2}')
        _write_table(folder / f"run-{run}_events.tsv", {"onset": [5, 25], "duration": 10, "trial_type": order})
    for name, series in zip(("sub-02", "sub-03"), others, strict=True):
        maps = nisure.searchlight(nibabel.Nifti1Image(series, AFFINE), labels, runs=runs, rng=0)
        maps.save(folder / name)


def _write_bids(folder, rng):
    root = write_bids(folder / "BIDS_DIR", rng, participants=("01", "02"), n_runs=3)
    for path in list(root.rglob("*task-see*")):
        if path.name.endswith("events.tsv"):
            _write_table(path, pd.read_table(path).assign(trial_type=lambda events: events.picture))
        path.rename(path.with_name(path.name.replace("task-see", "task-objects")))
    shutil.copytree(root / "derivatives/fmriprep", folder / "FMRIPREP_DIR")


def _write_maps(folder, name, role, kinds, corner, rng):
    rows = [{"subject": subject, role: kind} for subject in range(12) for kind in kinds]
    for number, row in enumerate(rows):
        row["image"] = _save(folder / f"{name}-{number}.nii", rng.normal(2 * corner * kinds.index(row[role])))
    _write_table(folder / f"{name}.tsv", rows)


def _people(rng):
    n_people = N_HEALTHY + N_PATIENTS
    columns = {"age": rng.uniform(55, 85, n_people).round(1), "interval": rng.uniform(1.5, 3, n_people).round(2)}
    diagnoses = ["CN"] * N_HEALTHY + ["AD"] * N_PATIENTS
    return pd.DataFrame({"subject": range(n_people), "diagnosis": diagnoses, **columns})


def _write_cohort(folder, rng):
    people = _people(rng)
    people["image"] = [_save(folder / f"slice-{who}.nii", rng.normal(size=(8, 8, 1))) for who in people.subject]
    _write_table(folder / "healthy.tsv", people[:N_HEALTHY])
    _write_table(folder / "clinic.tsv", people[N_HEALTHY:])
    (folder / "change").mkdir()
    _write_table(folder / "change/maps.tsv", people.assign(image="../" + people.image))


def _write_scans(folder, rng):
    grid, people, rows = AROUND_THE_VENTRICLES, _people(rng), []
    brain = np.pad(np.ones((14, 14, 14), bool), 3)
    _save(folder / "scanned.nii", brain, grid.affine)
    for person in people.to_dict("records"):
        anatomy = Anatomy(grid, np.float32(0.8 + ndimage.gaussian_filter(rng.normal(size=grid.shape), 1)), brain)
        pair = scan_pair(anatomy, 0.05 * anatomy.blob((0, -10, 12), 12), Scanner(), rng)
        for scan, years in ((pair.first, 0), (pair.last, person["interval"])):
            rows.append(person | {"image": f"scan-{len(rows)}.nii", "age": person["age"] + years, "interval": years})
            scan.to_filename(folder / rows[-1]["image"])
    _write_table(folder / "scans.tsv", rows)
    pair.first.to_filename(folder / "2019_T1w.nii.gz")
    pair.last.to_filename(folder / "2021_T1w.nii.gz")
