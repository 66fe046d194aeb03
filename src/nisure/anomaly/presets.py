"""How a model is built: nisure's way, or He and Takeuchi's."""

from dataclasses import dataclass

NO_LIMIT = 10**9


@dataclass(frozen=True)
class Recipe:
    """A network and its training, which ends at `most_epochs` or `most_steps`, or once held-out loss stops falling."""

    channels: tuple[int, ...] = (8, 16, 32)
    skips: bool = False  # they would copy a lesion into the reconstruction
    kl_weight: float = 3.0
    learning_rate: float = 1e-3
    most_epochs: int = 200
    most_steps: int | None = None  # by default, by the number of axes
    patience: int = 3  # checks without a better loss


@dataclass(frozen=True)
class Preset:
    name: str
    network: Recipe
    is_paper: bool


DEFAULT = Preset("default", Recipe(), is_paper=False)
# The paper gives neither its batch size nor its patience.
PAPER = Preset("paper", Recipe((32, 64, 128), True, 1.0, 1e-5, 1000, NO_LIMIT, 20), is_paper=True)
PRESETS = {preset.name: preset for preset in (DEFAULT, PAPER)}
PAPER_SLICE_PIXELS = 80
PAPER_PERCENTILE = 95


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `fit_normative` that shape the model, once checked."""

    preset: Preset
    detector: str
    test: str
    direction: str
    units: str
    smoothing_mm: float
    threshold: float | None
    alpha: float
    keep_controls: bool
