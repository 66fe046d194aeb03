"""One step of the game between maker and critic."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from nisure.power.generators.networks.critic import Critic
from nisure.power.generators.networks.maker import Maker
from nisure.power.generators.recipe import Recipe
from nisure.runtime.networks import Part

AVERAGING_STEPS = 200


class Game:
    def __init__(self, maker: Maker, critic: Critic, codes: Tensor, conditions: Tensor, recipe: Recipe) -> None:
        self.maker, self.critic, self.recipe = maker.to(codes.device), critic.to(codes.device), recipe
        self.codes, self.conditions = maker.packed(codes), conditions
        self.average = copy.deepcopy(maker) if recipe.settles else maker
        self.maker_optimiser, self.critic_optimiser = _optimiser(maker, recipe), _optimiser(critic, recipe)
        self.maker_weights, self.average_weights = list(maker.parameters()), list(self.average.parameters())
        # Only convolutions gain from half precision. bfloat16 has float32's range, so needs no loss scaling.
        self.is_mixed = codes.is_cuda and codes.ndim > 2 and torch.cuda.is_bf16_supported(including_emulation=False)

    @property
    def parts(self) -> dict[str, Part]:
        """All that a checkpoint has to hold."""
        return {
            name: getattr(self, name) for name in ("maker", "critic", "average", "maker_optimiser", "critic_optimiser")
        }

    def step(self, index: int, rng: np.random.Generator) -> Tensor:
        """Update the critic, then the maker on the critic's last batch. Returns the losses."""
        self._set_rates(index)
        for remaining in reversed(range(self.recipe.critic_steps)):
            real, conditions, noise, shares = self.batch(rng)
            with torch.set_grad_enabled(not remaining), self._precision():
                fake = self.maker(noise, conditions).to(real.dtype)
            with self._precision():
                distance, penalty = self.critic.losses(real, fake.detach(), shares, conditions)
            _descend(self.critic_optimiser, self.recipe.penalty * penalty - distance)
        with self._precision():
            loss = -self.critic(fake, conditions).mean()
        _descend(self.maker_optimiser, loss)
        if self.recipe.settles:
            with torch.no_grad():
                torch._foreach_lerp_(
                    self.average_weights, self.maker_weights, max(1 / AVERAGING_STEPS, 9 / (9 + index))
                )
        return torch.stack([distance, penalty, loss]).detach()

    def batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Real codes with their conditions, noise, and where between real and fake the penalty is taken."""
        size = self.recipe.batch_size
        drawn = (
            rng.integers(len(self.codes), size=size),
            rng.standard_normal((size, self.recipe.noise_size), np.float32),
            rng.random(size, np.float32),
        )
        rows, noise, shares = (torch.from_numpy(each).to(self.codes.device) for each in drawn)
        return self.codes[rows], self.conditions[rows], noise, shares

    def _set_rates(self, index: int) -> None:
        rate = self.recipe.learning_rate * (min(1, 2 * (1 - index / self.recipe.steps)) if self.recipe.settles else 1)
        self.maker_optimiser.param_groups[0]["lr"] = rate
        self.critic_optimiser.param_groups[0]["lr"] = rate * self.recipe.critic_speed

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.codes.device.type, torch.bfloat16, enabled=self.is_mixed)


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.betas is None:
        return torch.optim.RMSprop(network.parameters(), recipe.learning_rate)
    return torch.optim.Adam(network.parameters(), recipe.learning_rate, recipe.betas, fused=True)


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    weights = optimiser.param_groups[0]["params"]
    for each in weights:
        each.grad = None
    loss.backward(inputs=weights)
    optimiser.step()
