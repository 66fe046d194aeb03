"""A fitted generator as it is stored and reported."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nisure.inputs.support import Support
from nisure.inputs.tags import tags_text
from nisure.power.generators import figures
from nisure.power.generators.design import Design
from nisure.power.generators.training import TaggedMaps
from nisure.report.page import Block, Chart, Columns, Tabular, Text
from nisure.report.result import Result
from nisure.runtime.chunks import Runner
from nisure.runtime.phrases import counted, dimensions, listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from nisure.power.generators.base import Generator

REFERENCES = (
    "Zhuang, Chapman, Li and Koyejo. Synthetic power analyses: empirical evaluation and application to cognitive "
    "neuroimaging.",
    "Gulrajani, Ahmed, Arjovsky et al. (2017). Improved training of Wasserstein GANs. Advances in Neural Information "
    "Processing Systems.",
)
N_DRAWN_FOR_FIGURES = 200
KEPT = (
    "This folder holds the training maps, without IDs, because a power analysis takes its evidence from them. "
    "Share it only where you may share the maps. A GAN fitted with --no-keep-maps leaves them out."
)
NOT_KEPT = (
    "This folder holds no training map, so it gives samples but no sample size. A network can still reproduce "
    "maps that it learned from: the check looks for that, and is no guarantee of anonymity."
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FittedGenerator(Result):
    """What a generator learned. `nisure.load` hands back the generator itself."""

    kind: ClassVar = "generator"
    title: ClassVar = "A generator of maps"
    references: ClassVar = REFERENCES

    model: str
    options: dict[str, Any]
    design: Design
    support: Support
    n_subjects: int
    training: TaggedMaps | None
    arrays: dict[str, np.ndarray]

    def unpacked(self) -> "Generator":
        from nisure.power.generators import GENERATORS

        return GENERATORS[self.model].restored(self)

    @property
    def losses(self) -> dict[str, np.ndarray]:
        """A column for the step and for each loss; none for a generator that is not trained."""
        if "losses" not in self.arrays:
            return {}
        distance, penalty, loss = self.arrays["losses"].T
        return {"step": np.arange(1, len(loss) + 1), "wasserstein": distance, "penalty": penalty, "generator": loss}

    @property
    def verdict(self) -> str:
        return (
            f"The generator learned from {self._training_text}. "
            "Before relying on its samples, score them with the command nisure generator check."
        )

    @property
    def methods(self) -> str:
        return f"Synthetic maps were drawn from {self.unpacked().description}, fitted to {self._training_text}."

    @property
    def _training_text(self) -> str:
        return (
            f"{counted(sum(self.design.counts), 'map')} of {counted(self.n_subjects, 'subject')}, "
            f"in {counted(len(self.design.counts), 'tag combination')}"
        )

    def _facts(self) -> Mapping[str, str]:
        grid, size = self.support.grid, int(self.support.pixels.sum())
        return {
            "Model": self.unpacked().description,
            "Tags": listed(self.design.vocabulary, 30) or "none",
            "Size": f"{counted(size, 'voxel')} of {dimensions(grid.shape)}"
            if grid.placed
            else counted(size, "feature"),
            "Training maps": "not stored" if self.training is None else "stored with the generator, without IDs",
        }

    def _draw(self, figure: "Figure") -> None:
        if self.losses:
            figures.draw_losses(figure, self.losses)
        else:
            self._gallery().draw(figure)

    def _sections(self) -> Mapping[str, Sequence[Block]]:
        gallery = self._gallery()
        sections: dict[str, Sequence[Block]] = {"Maps": [Chart(gallery.draw, gallery.caption)]}
        if self.losses:
            sections["Training"] = [Chart(self._draw, figures.LOSSES_CAPTION)]
        sections["Tag combinations"] = [Tabular(self._tables()["combinations"])]
        return sections | {"Sharing": [Text(NOT_KEPT if self.training is None else KEPT)]}

    def _tables(self) -> Mapping[str, Columns]:
        combinations = {"tags": [*map(tags_text, self.design.combinations)], "maps": self.design.counts}
        return {"combinations": combinations, **({"losses": self.losses} if self.losses else {})}

    def _gallery(self) -> figures.Gallery:
        generator, runner = self.unpacked(), Runner(self.seed or 0)
        return figures.Gallery.of(
            self.support,
            self.design.commonest,
            self.training,
            lambda tags: generator.draw(N_DRAWN_FOR_FIGURES, tags, runner.rng(tags_text(tags))),
        )


def as_maps(support: Support, rows: np.ndarray) -> Any:
    """Rows over the voxels in the input's form: a 4-D image, or an array with samples first."""
    if support.grid.placed:
        return support.image(rows.astype(np.float32), support.grid.affine)
    return support.spread(rows).reshape(len(rows), *(support.grid.squeezed_shape or (1,)))
