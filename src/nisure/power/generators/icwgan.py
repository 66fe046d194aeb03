"""The paper's 3-D GAN."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from nisure.inputs.support import Support
from nisure.power.generators.adversarial import GAN
from nisure.power.generators.codings import Volumes
from nisure.power.generators.recipe import Penalty, Recipe
from nisure.power.generators.training import TaggedMaps
from nisure.runtime.chunks import RandomState
from nisure.runtime.device import choose_device
from nisure.runtime.errors import InputError, check_count
from nisure.runtime.memory import require_memory
from nisure.runtime.phrases import dimensions

if TYPE_CHECKING:
    from nisure.power.generators.networks.critic import Critic
    from nisure.power.generators.networks.maker import Maker

DEFAULT = Recipe(steps=4000, batch_size=16, width=16, learning_rate=1e-3, penalty=Penalty(10), recentre=True)
PAPER = Recipe(
    steps=15_000,
    batch_size=50,
    width=64,
    learning_rate=1e-3,
    penalty=Penalty(1),
    recentre=False,
    critic_speed=1.0,
    betas=None,
    settles=False,
)
RESOLUTIONS = {"default": 24, "paper": 512}
MOST_ACTIVATIONS = 2**31  # voxels x width x batch size
BYTES_AN_ACTIVATION = 8  # at least, in a training step


class ICWGAN(GAN):
    """The paper's 3-D conditional Wasserstein GAN with gradient penalty, for maps on any grid.

    Parameters
    ----------
    preset : "default" or "paper"
        The default trains in minutes on a laptop. The paper's takes 15,000 steps of RMSprop on batches of 50, at
        the maps' own resolution, with four times the channels and no recentring: it needs a GPU.
    steps, batch_size, width, learning_rate : optional
        In place of the preset's. `width` is the number of channels in the finest hidden layer.
    resolution : int, optional
        The most voxels along an axis of the network's grid; 24 by default. Finer maps are learned on that grid,
        and samples are interpolated back to theirs.
    recentre : bool, optional
        Move the samples' mean to that of the training maps with the same tags, so that the network's errors
        cannot pass for an effect. For an unseen combination, that is the additive mean.
    device : "auto", "cpu" or "cuda"
    rng : int or numpy.random.Generator, optional
        The seed of its training and its samples.

    Examples
    --------
    >>> import numpy as np, nisure
    >>> maps = np.random.default_rng(0).normal(size=(20, 6, 7, 5))
    >>> gan = nisure.ICWGAN(steps=5, rng=0).fit(maps, [["pain", "heat"], ["rest"]] * 10)
    >>> gan.sample(3, ["pain", "heat"]).shape
    (3, 6, 7, 5)
    """

    name = "icwgan"
    presets: ClassVar = {"default": DEFAULT, "paper": PAPER}
    draws_for_a_mean = 2**12

    def __init__(
        self,
        *,
        preset: str = "default",
        steps: int | None = None,
        batch_size: int | None = None,
        width: int | None = None,
        learning_rate: float | None = None,
        resolution: int | None = None,
        recentre: bool | None = None,
        device: str = "auto",
        rng: RandomState = None,
    ) -> None:
        sizes = {"steps": steps, "batch_size": batch_size, "width": width}
        super().__init__(preset, {**sizes, "learning_rate": learning_rate, "recentre": recentre}, device, rng)
        resolution = RESOLUTIONS[self.preset] if resolution is None else resolution
        self.options["resolution"] = check_count("resolution", resolution, 4, 512)

    @property
    def description(self) -> str:
        grid = f" on {dimensions(self.record.arrays['lengths'])} voxels" if self.is_fitted else ""
        return self._described(f"four 3-D layers{grid}")

    @property
    def _is_large(self) -> bool:
        size = self.options["resolution"] ** 3 * self.recipe.width * self.recipe.batch_size
        return size > RESOLUTIONS["default"] ** 3 * DEFAULT.width * DEFAULT.batch_size

    def _check_size(self, inside: np.ndarray) -> None:
        width, batch_size, remedy = self.recipe.width, self.recipe.batch_size, "Lower one of them."
        size = f"a resolution of {dimensions(inside.shape)}, a width of {width} and batches of {batch_size}"
        if (n_activations := inside.size * width * batch_size) > MOST_ACTIVATIONS:
            raise InputError(f"Training with {size} is past the limit on memory. {remedy}")
        if choose_device(self.device) == "cpu":
            require_memory(BYTES_AN_ACTIVATION * n_activations, f"Training with {size}", remedy)

    def _learn_coding(self, training: TaggedMaps, notes: list[str]) -> Volumes:
        if len(training.support.grid.axes) < 2:
            raise InputError("ICWGAN takes images or volumes, but these maps are vectors. Use MLPGAN (--model mlp).")
        coding = Volumes.of(training, self.options["resolution"])
        self._check_size(coding.inside)
        if not coding.is_coarse:
            return coding
        coding, share = coding.with_gain(training)
        notes.append(
            f"The network learned the maps on a coarser grid of {dimensions(coding.arrays['lengths'])} voxels, which "
            f"holds {share:.0%} of the variance within combinations. Its samples are scaled up to the whole variance, "
            "but are smoother than the maps. A higher resolution keeps more, and trains for longer."
        )
        return coding

    def _coding(self, arrays: Mapping[str, np.ndarray], support: Support) -> Volumes:
        return Volumes(arrays, support)

    def _networks(self, coding: Volumes, n_tags: int) -> tuple["Maker", "Critic"]:
        from nisure.power.generators.networks.volume import VolumeMaker, volume_critic

        critic = volume_critic(coding.inside.shape, 1 + n_tags, self.recipe.width, as_in_paper=self.preset == "paper")
        return VolumeMaker(coding.inside, 1 + n_tags, self.recipe), critic
