"""How a GAN is trained."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Penalty:
    """weight * (|gradient| - 1)^2. One-sided, it spares gradients shorter than 1."""

    weight: float
    one_sided: bool = False


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    width: int
    learning_rate: float
    penalty: Penalty
    recentre: bool
    noise_size: int = 128
    critic_steps: int = 1
    critic_speed: float = 2.0  # its learning rate over the generator's
    betas: tuple[float, float] | None = (0.5, 0.99)  # Adam's; None for RMSprop
    settles: bool = True  # the rates fall to 0 over the second half, and the generator's weights are averaged
