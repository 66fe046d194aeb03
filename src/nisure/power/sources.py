"""Where the evidence comes from: a pilot, a generator, or both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from nisure.power.groups import Groups
from nisure.power.pilot import Pilot, read_pilot
from nisure.power.tag_contrast import TagContrast
from nisure.runtime.chunks import Runner
from nisure.runtime.errors import InputError

if TYPE_CHECKING:
    from nisure.power.synthetic import Extrapolation


@dataclass(frozen=True)
class Source:
    pilot: Pilot
    world: Groups
    generator: str | None = None
    extrapolation: "Extrapolation | None" = None  # the pilot is then synthetic

    def discounts(
        self, scale_of: Callable[[Groups, Groups], float], levels: np.ndarray, runner: Runner
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """The scale of the world's effect at each level, unless a real pilot sets it; and the checks behind it."""
        if self.extrapolation is None:
            return None, np.empty(0)
        held_out = self.extrapolation.held_out_scales(scale_of, runner)
        if not len(held_out):
            return np.where(levels < 0.5, 0.0, 1.0), held_out
        # A new combination is as likely to take any rank among those held out.
        ranks = np.floor(levels * (len(held_out) + 1) + 1e-9).astype(int) + (levels > 0.5)
        return np.where(levels == 0.5, np.median(held_out), np.r_[0, held_out, held_out[-1]][ranks]), held_out


def read_source(
    a: Any,
    b: Any,
    generator: Any,
    runner: Runner,
    notes: list[str],
    *,
    needs_world: bool,
    paired: bool,
    subjects: Any,
    compare: Sequence[object] | None,
    tags: Any,
    mask: Any,
) -> Source:
    contrast = None if tags is None else TagContrast.of(tags)
    if generator is not None:
        from nisure.power import synthetic
        from nisure.power.generators import as_generator

        generator = as_generator(generator)
    if a is not None or generator is None:
        pilot = read_pilot(
            a, b, paired=paired, subjects=subjects, compare=compare, tags=contrast, mask=mask, notes=notes
        )
        if generator is None:
            return Source(pilot, pilot.groups)
        if not needs_world:
            raise InputError("With a stated effect the pilot's own noise is used, so leave out the generator.")
        if generator.is_fitted:
            notes.append(
                "A generator with the same options was fitted to the pilot. To use it as it is, give no pilot."
            )
        return Source(pilot, synthetic.from_pilot(pilot, generator, runner), generator.description)

    if not generator.is_fitted:
        raise InputError("A pilot is missing. Give its maps, or a generator that is already fitted.")
    if (contrast is None) == (compare is None):
        raise InputError("Say what the generator's maps should compare, with either --tag X or --compare TAGS TAGS.")
    contrast = contrast or TagContrast.between(compare or ())
    if generator.training is not None and contrast.is_among(generator.training.tags):
        return Source(*synthetic.from_training(generator, contrast, paired, mask, runner, notes), generator.description)
    extrapolation = synthetic.Extrapolation.of(generator, contrast, paired, mask, notes)
    pilot = extrapolation.pilot(runner)
    return Source(pilot, pilot.groups, generator.description, extrapolation)
