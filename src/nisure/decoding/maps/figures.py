"""Pictures of the null distributions of accuracy maps."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from nisure.decoding.figures import plot_histogram
from nisure.report.style import VERMILION, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LARGEST_NAMES = {"max": "Highest accuracy", "cluster": "Largest cluster mass", "tfce": "Highest TFCE score"}


def draw_largest(figure: "Figure", largest: Mapping[str, np.ndarray]) -> None:
    for axes, (name, values) in zip(panels(figure, len(largest)), largest.items(), strict=True):
        plot_histogram(axes, values, LARGEST_NAMES[name])
        axes.axvline(values[0], color=VERMILION, linewidth=2)
    figure.set_figheight(2.6)
