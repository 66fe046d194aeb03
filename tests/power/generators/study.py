"""A small simulated study of four tag combinations."""

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage

COMBINATIONS = [("faces", "visual"), ("visual", "words"), ("auditory", "words"), ("auditory", "faces")]


def study(n_subjects=30, shape=(12,), interaction=0.0, seed=0):
    """Maps, tags and subjects. The first four features each answer to a tag; the fifth to the last combination."""
    rng, tags = np.random.default_rng(seed), COMBINATIONS * n_subjects
    noise = rng.normal(size=(len(tags), *shape)) + rng.normal(size=(n_subjects, *shape)).repeat(4, axis=0)
    noise = ndimage.gaussian_filter(noise, [0] + [len(shape) > 1] * len(shape))
    maps = (noise / noise.std()).reshape(len(tags), -1)
    maps[:, :4] += [[2 * (tag in each) for tag in ("faces", "words", "visual", "auditory")] for each in tags]
    maps[3::4, 4] += interaction
    return maps.reshape(-1, *shape), tags, np.arange(len(tags)) // 4


def write_study(folder, affine, **options):
    maps, tags, subjects = study(**options)
    names = [f"map{row}.nii" for row in range(len(maps))]
    for name, values in zip(names, maps, strict=True):
        nibabel.save(nibabel.Nifti1Image(values.astype(np.float32), affine), folder / name)
    columns = {"image": names, "tags": map(",".join, tags), "subject": [f"patient{code}" for code in subjects]}
    pd.DataFrame(columns).to_csv(folder / "maps.tsv", sep="\t", index=False)
    return folder / "maps.tsv"
