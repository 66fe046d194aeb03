"""A searchlight's maps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from nisure.decoding.maps.accuracy_map import AccuracyMap
from nisure.decoding.maps.null_maps import NullMaps
from nisure.decoding.permutation_result import PermutationResult, describe_preparation, motion_section, motion_table
from nisure.report.page import Block, Columns
from nisure.runtime.phrases import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchlightResult(PermutationResult):
    """What `searchlight` returns.

    Attributes
    ----------
    pvalue : float or None
        The smallest family-wise p-value, by `correction`.
    accuracy : float
        The highest over the map. Being picked as the highest, it overstates its sphere.
    pool : NullMaps
        The true map and up to 100 null maps, for `group_test`.
    """

    kind = "searchlight"
    title = "Where is the classifier above chance?"

    accuracy: float
    n_significant: int
    n_spheres: int
    radius: float
    sphere_size: float
    correction: str
    map: AccuracyMap
    pool: NullMaps

    @property
    def accuracy_img(self) -> Any:
        """Balanced accuracy at each sphere's centre; 0 elsewhere."""
        return self.map.image(self.map.accuracy)

    @property
    def logp_img(self) -> Any:
        """-log10 of the family-wise p-value; None if `pvalue` is."""
        return self.map.logp_image()

    @property
    def logp_imgs(self) -> dict[str, Any]:
        """The same for "max", "cluster", "tfce" and "uncorrected"."""
        return {
            name.removeprefix("logp_"): image for name, image in self.map.images().items() if name.startswith("logp_")
        }

    @property
    def clusters(self) -> pd.DataFrame:
        """Connected significant voxels, with their size, their peak in millimetres and their smallest p-value."""
        return self.map.clusters()

    @property
    def verdict(self) -> str:
        score = f"{self._task} is decoded with up to {self.accuracy:.1%} balanced accuracy"
        if obstacle := self._obstacle(score) or self.map.obstacle():
            return obstacle
        if not self.n_significant:
            return (
                f"Not shown to be above chance anywhere: {self._task} ({self.map.evidence()}, alpha = {self.alpha:g})."
            )
        return f"Above chance: {self._task} is decoded around {self.map.extent()} ({self.map.evidence()})."

    @property
    def methods(self) -> str:
        return (
            f"{describe_preparation(self.settings)}We decoded {self._task} in {self.n_spheres:,} spheres of "
            f"{self.radius:g} mm radius ({self.sphere_size:.0f} voxels on average) with {listed(self.descriptions)}, "
            f"{self.validation}. Balanced accuracy was compared with {self._relabellings}, the same in every sphere. "
            f"{self.map.methods()}"
        )

    def _facts(self) -> Mapping[str, str]:
        spheres = f"{self.n_spheres:,} of {self.radius:g} mm radius, {self.sphere_size:.0f} voxels on average"
        return {
            "Highest accuracy": f"{self.accuracy:.1%}",
            **self.map.facts(),
            "Spheres": spheres,
            **self._test_facts(),
        }

    def _draw(self, figure: "Figure") -> None:
        self.map.draw(figure)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        return self.map.sections(self._draw) | motion_section(self.motion)

    def _tables(self) -> Mapping[str, Columns]:
        return {"clusters": self.clusters} | motion_table(self.motion)

    def _images(self) -> Mapping[str, Any]:
        return self.map.images()
