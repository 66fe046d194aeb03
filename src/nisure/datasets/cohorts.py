"""Simulated cohorts of change maps, with healthy people and patients."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nisure.datasets.template import Anatomy, template
from nisure.datasets.ventricles import ventricles
from nisure.inputs.masks import read_mask

NOISE_SIGMA_MM = 3.0
REGION_MARGIN_MM = 10.0
LESION_SIGMA_MM = 5.0
PATIENT_PEAK, PATIENT_SPREAD = 5.0, 0.5  # percent a year, and the sd of its logarithm


@dataclass(frozen=True)
class AgeingPopulation:
    """Coronal slices of change in percent a year. Ventricles grow faster with age, and faster still in patients."""

    anatomy: Anatomy
    ventricles: np.ndarray
    region: np.ndarray  # the ventricles and the tissue around them

    @classmethod
    def at(cls, voxel_mm: int) -> "AgeingPopulation":
        anatomy = template(voxel_mm, coronal_slice=True)
        fluid = read_mask(ventricles(), template(voxel_mm).grid, [], onto=anatomy.grid)
        return cls(
            anatomy, fluid, anatomy.brain & (ndimage.distance_transform_edt(~fluid, voxel_mm) <= REGION_MARGIN_MM)
        )

    def healthy(self, ages: np.ndarray, intervals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rates = (ages - 40) / 15 + rng.normal(0, 0.4, len(ages))
        noise = self.anatomy.noise(len(ages), NOISE_SIGMA_MM, rng) * (ages / 60 / intervals**0.25)[:, None, None, None]
        return np.multiply.outer(rates, self.ventricles - 0.15 * self.anatomy.t1 * self.anatomy.brain) + noise

    def disease(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """What patients have on top: growth around one place in the ventricles, from slight to severe."""
        centres = self.anatomy.grid.millimetres(rng.choice(np.argwhere(self.ventricles), count))
        peaks = PATIENT_PEAK * np.exp(rng.normal(0, PATIENT_SPREAD, count))
        return np.array(
            [peak * self.anatomy.blob(centre, LESION_SIGMA_MM) for peak, centre in zip(peaks, centres, strict=True)]
        )
