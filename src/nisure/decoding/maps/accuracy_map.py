"""An accuracy map with its p-values: images, a table of clusters, and their part of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nisure.decoding.maps.corrections import CLUSTER_FORMING_PVALUE, CORRECTIONS, Corrected
from nisure.decoding.maps.figures import draw_largest
from nisure.inputs.grids import Grid
from nisure.report.page import Block, Chart, Tabular
from nisure.report.slices import draw_slices
from nisure.runtime.phrases import counted, pvalue_text
from nisure.stats.clusters import signed_clusters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_CLUSTERS_SHOWN = 50


@dataclass(frozen=True, eq=False)
class AccuracyMap:
    """Arrays have a value for each True entry of `voxels`."""

    grid: Grid
    voxels: np.ndarray
    accuracy: np.ndarray
    chance: float
    corrected: Corrected | None  # None if no p-value can be given
    correction: str
    alpha: float
    background: np.ndarray | None  # on the grid, for pictures

    @property
    def pvalues(self) -> np.ndarray:
        return (
            np.full(len(self.accuracy), np.nan) if self.corrected is None else self.corrected.pvalues[self.correction]
        )

    @property
    def significant(self) -> np.ndarray:
        return self.pvalues <= self.alpha

    def volume(self, values: np.ndarray, outside: float = 0) -> np.ndarray:
        volume = np.full(self.grid.shape, outside, np.float32)
        volume[self.voxels] = values
        return volume

    def image(self, values: np.ndarray) -> Any:
        return self.grid.image(self.volume(values))

    def logp_image(self, correction: str | None = None) -> Any:
        if self.corrected is None:
            return None
        pvalues = self.corrected.pvalues | {"uncorrected": self.corrected.uncorrected}
        return self.image(np.abs(np.log10(pvalues[correction or self.correction])))

    def images(self) -> dict[str, Any]:
        names = () if self.corrected is None else (*CORRECTIONS, "uncorrected")
        logps = {"logp": self.logp_image()} | {f"logp_{name}": self.logp_image(name) for name in names} if names else {}
        return {"accuracy": self.image(self.accuracy), "mask": self.image(np.ones(len(self.accuracy))), **logps}

    def clusters(self) -> pd.DataFrame:
        """Connected significant voxels, the largest first, each with its most accurate voxel."""
        found = signed_clusters(self.volume(np.where(self.significant, 1 + self.accuracy - self.accuracy.min(), 0)), 0)
        order, owners = np.argsort(-found.sizes, kind="stable"), found.labels[self.voxels]
        least = np.ones(len(order) + 1)
        np.minimum.at(least, owners, np.nan_to_num(self.pvalues, nan=1))
        peaks = found.peaks[order]
        x, y, z = self.grid.millimetres(np.column_stack(np.unravel_index(peaks, self.grid.shape))).T
        return pd.DataFrame(
            {
                "cluster": np.arange(1, len(order) + 1),
                "size": found.sizes[order],
                "volume_mm3": found.sizes[order] * abs(np.linalg.det(self.grid.affine)),
                "peak_x": x,
                "peak_y": y,
                "peak_z": z,
                "peak_accuracy": self.accuracy[np.searchsorted(np.flatnonzero(self.voxels), peaks)],
                "pvalue": least[1:][order],
            }
        )

    def obstacle(self) -> str | None:
        """The verdict, if the chosen correction could not have found anything."""
        n_maps = 0 if self.corrected is None else len(self.corrected.largest["cluster"])
        if self.correction != "cluster" or n_maps * CLUSTER_FORMING_PVALUE > 1:
            return None
        return (
            f"No verdict: with {counted(n_maps, 'labelling')} no voxel can reach p < {CLUSTER_FORMING_PVALUE:g}, "
            "so no cluster can form. Use the max or tfce correction."
        )

    def extent(self) -> str:
        """What is significant, as a phrase."""
        clusters = self.clusters()
        x, y, z = clusters.iloc[0][["peak_x", "peak_y", "peak_z"]]
        return (
            f"{counted(int(clusters['size'].sum()), 'voxel')} in {counted(len(clusters), 'cluster')}, "
            f"the largest peaking at ({x:.0f}, {y:.0f}, {z:.0f}) mm"
        )

    def evidence(self) -> str:
        return f"smallest family-wise p = {pvalue_text(self.pvalues.min())}, by {CORRECTIONS[self.correction]}"

    def methods(self) -> str:
        detail = {
            "max": "",
            "cluster": (
                f" (face-connected voxels at their own p < {CLUSTER_FORMING_PVALUE:g}, summing accuracy above chance)"
            ),
            "tfce": " of accuracy above chance (E = 0.5, H = 2)",
        }
        return (
            f"Family-wise error over {len(self.accuracy):,} voxels was controlled by "
            f"{CORRECTIONS[self.correction]}{detail[self.correction]}."
        )

    def facts(self) -> dict[str, str]:
        pvalues = {} if self.corrected is None else self.corrected.pvalues
        return {
            CORRECTIONS[name].removeprefix("the ").capitalize().replace("Threshold-free cluster enhancement", "TFCE"): (
                f"{counted(int((values <= self.alpha).sum()), 'voxel')} significant, smallest p = "
                f"{pvalue_text(values.min())}"
                + (" (the verdict)" if name == self.correction else " (for comparison only)")
            )
            for name, values in pvalues.items()
        }

    def draw(self, figure: "Figure", extra: Mapping[str, np.ndarray] | None = None) -> None:
        """Slices through the most accurate significant voxel, or else the most accurate one."""
        peak = np.argwhere(self.voxels)[np.lexsort((self.accuracy, self.significant))[-1]]
        layers = {"Accuracy": self.accuracy}
        if self.significant.any():
            layers["-log10 p, family-wise"] = np.where(self.significant, -np.log10(self.pvalues), np.nan)
        volumes = {name: self.volume(values, np.nan) for name, values in (layers | dict(extra or {})).items()}
        draw_slices(figure, self.grid, self.voxels, volumes, self.background, peak, self.chance)

    def sections(self, chart: Any) -> dict[str, Sequence[Block]]:
        caption = (
            "Slices through the best voxel, with the person's right on the right. Pale grey voxels were tested, and "
            "are not significant."
        )
        sections: dict[str, Sequence[Block]] = {"Maps": [Chart(chart, caption)]}
        if self.significant.any():
            sections["Clusters"] = [Tabular(self.clusters()[:MOST_CLUSTERS_SHOWN])]
        if self.corrected is not None:
            draw = partial(draw_largest, largest=self.corrected.largest)
            sections["The null distributions"] = [
                Chart(draw, "Each relabelling's largest value over the map. The line is the true labelling's.")
            ]
        return sections
