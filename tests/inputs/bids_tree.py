"""A BIDS folder with fMRIPrep's derivatives, in which class "a" raises the voxels of one corner."""

import json

import nibabel
import numpy as np
import pandas as pd

N_VOLUMES, SHAPE, AFFINE = 40, (5, 4, 4), np.diag([3.0, 3, 3, 1])
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]


def write_bids(root, rng, participants=("01",), n_runs=4):
    root.mkdir()
    (root / "dataset_description.json").write_text("{}")
    (root / "task-see_bold.json").write_text('{"RepetitionTime": 2}')
    for who, session, run in (
        (who, session, run) for who in participants for session in "12" for run in range(1, n_runs + 1)
    ):
        folder, stem = f"sub-{who}/ses-{session}/func", f"sub-{who}_ses-{session}_task-see"
        raw, derived = root / folder, root / "derivatives/fmriprep" / folder
        raw.mkdir(parents=True, exist_ok=True)
        derived.mkdir(parents=True, exist_ok=True)
        order = rng.permutation(["a", "b"])
        events = pd.DataFrame({"onset": [6, 42], "duration": 20, "trial_type": "block", "picture": order})
        events.to_csv(raw / f"{stem}_run-{run:02}_events.tsv", sep="\t", index=False)

        confounds = pd.DataFrame(rng.normal(size=(N_VOLUMES, 6)), columns=MOTION)
        confounds["cosine00"] = np.cos(7 * np.pi * (np.arange(N_VOLUMES) + 0.5) / N_VOLUMES)
        confounds["framewise_displacement"] = np.r_[np.nan, np.where(np.arange(1, N_VOLUMES) == 9, 2, 0.1)]
        confounds["std_dvars"] = np.r_[np.nan, np.ones(N_VOLUMES - 1)]
        confounds["non_steady_state_outlier00"] = np.eye(N_VOLUMES)[0]
        stem += f"_run-{run}"
        confounds.to_csv(derived / f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a")
        (derived / f"{stem}_desc-confounds_timeseries.json").write_text("{}")

        bold = (
            rng.normal(100, 1, (*SHAPE, N_VOLUMES)) + 30 * rng.normal(size=(*SHAPE, 6)) @ confounds[MOTION].to_numpy().T
        )
        start = 5 if order[0] == "a" else 23
        bold[:2, :2, :2, start : start + 10] += 5
        mask = np.ones(SHAPE, np.uint8)
        mask[4, 3, run % 2] = 0
        for space in ("MNI152NLin2009cAsym_res-2", "T1w"):
            nibabel.Nifti1Image(bold.astype(np.float32), AFFINE).to_filename(
                derived / f"{stem}_space-{space}_desc-preproc_bold.nii.gz"
            )
            nibabel.Nifti1Image(mask, AFFINE).to_filename(derived / f"{stem}_space-{space}_desc-brain_mask.nii.gz")
            (derived / f"{stem}_space-{space}_desc-preproc_bold.json").write_text(
                json.dumps({"RepetitionTime": 2, "StartTime": 1})
            )
        nibabel.Nifti1Image(bold.astype(np.float32), AFFINE).to_filename(raw / f"{stem}_bold.nii")
    return root
