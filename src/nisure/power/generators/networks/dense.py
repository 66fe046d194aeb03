"""Three dense layers each."""

import torch
from torch import Tensor, nn

from nisure.power.generators.networks.critic import Critic, Layer
from nisure.power.generators.networks.maker import Maker
from nisure.power.generators.recipe import Recipe


class DenseMaker(Maker):
    """With a linear shortcut from input to output, it starts as a Gaussian and has only the rest to learn."""

    def __init__(self, size: int, n_conditions: int, recipe: Recipe, *, has_shortcut: bool) -> None:
        super().__init__()
        n_inputs, width = recipe.noise_size + n_conditions, recipe.width
        self.layers = nn.Sequential(
            nn.Linear(n_inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, size)
        )
        self.shortcut = nn.Parameter(torch.eye(n_inputs, size)) if has_shortcut else None

    def forward(self, noise: Tensor, conditions: Tensor) -> Tensor:
        inputs = torch.cat([noise, conditions], dim=1)
        return self.layers(inputs) if self.shortcut is None else self.layers(inputs) + inputs @ self.shortcut


class DenseLayer(Layer):
    def __init__(self, n_inputs: int, n_outputs: int, n_conditions: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(n_inputs, n_outputs) * (3 * n_inputs) ** -0.5)
        self.biases = nn.Parameter(torch.randn(n_conditions, n_outputs) * (3 * n_inputs) ** -0.5)

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight

    def input_gradient(self, inputs: Tensor, deltas: Tensor) -> Tensor:
        return deltas @ self.weight.T

    def weight_gradient(self, inputs: Tensor, deltas: Tensor) -> Tensor:
        return inputs.T @ deltas


def dense_critic(size: int, n_conditions: int, width: int) -> Critic:
    return Critic([DenseLayer(n_inputs, width, n_conditions) for n_inputs in (size, width)], width, n_conditions)
