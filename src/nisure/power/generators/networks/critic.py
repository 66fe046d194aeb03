"""The critic, and the gradient of its loss (Zhuang et al., equation 1)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional


class Layer(nn.Module):
    """A linear map, which `forward` applies, and a bias that depends on the conditions."""

    norm: nn.Module | None = None

    def bias(self, conditions: Tensor) -> Tensor:
        raise NotImplementedError


class Critic(nn.Module):
    """Layers with leaky ReLUs, then a linear read-out whose weights depend on the conditions."""

    def __init__(self, layers: Sequence[Layer], n_features: int, n_conditions: int, slope: float = 0.2) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.slope = slope
        self.read_out = nn.Parameter(torch.randn(n_conditions, n_features) * (3 * n_conditions * n_features) ** -0.5)

    def forward(self, codes: Tensor, conditions: Tensor) -> Tensor:
        return self._score(self._activations(codes, conditions)[-1], conditions)

    def losses(self, real: Tensor, fake: Tensor, shares: Tensor, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The Wasserstein estimate, and mean (|grad D| - 1)^2 at `shares` of the way from fake to real."""
        mixed = torch.lerp(fake, real, shares.view(-1, *[1] * (real.ndim - 1))).requires_grad_()
        if any(layer.norm is not None for layer in self.layers):  # each batch has its own statistics
            (gradients,) = torch.autograd.grad(self(mixed, conditions).sum(), mixed, create_graph=True)
            return (self(real, conditions) - self(fake, conditions)).mean(), _penalty(gradients)
        scores = self(torch.cat([real, fake]), conditions.repeat(2, 1))
        return (scores[: len(real)] - scores[len(real) :]).mean(), self._linear_penalty(mixed, conditions)

    def _linear_penalty(self, mixed: Tensor, conditions: Tensor) -> Tensor:
        """The penalty without a second derivative.

        Near `mixed` the critic is linear, D(x) = g'x + c. So the penalty P(g) changes with the weights as v'g
        does, for v = dP/dg held fixed, and v'g is a forward pass of v with the ReLUs' states fixed and no biases.
        """
        activations = self._activations(mixed, conditions)
        (gradients,) = torch.autograd.grad(self._score(activations[-1], conditions).sum(), mixed)
        penalty = _penalty(gradients.requires_grad_())
        (tangent,) = torch.autograd.grad(penalty, gradients)
        for layer, states in zip(self.layers, activations, strict=True):
            tangent = torch.ops.aten.leaky_relu_backward(layer(tangent), states.detach(), self.slope, False)
        change = self._score(tangent, conditions).sum()
        return penalty.detach() + (change - change.detach())

    def _activations(self, codes: Tensor, conditions: Tensor) -> list[Tensor]:
        activations = []
        for layer in self.layers:
            codes = layer(codes).add_(layer.bias(conditions))
            codes = functional.leaky_relu_(codes if layer.norm is None else layer.norm(codes), self.slope)
            activations.append(codes)
        return activations

    def _score(self, features: Tensor, conditions: Tensor) -> Tensor:
        return (features.movedim(1, -1).flatten(1) * (conditions @ self.read_out)).sum(dim=1)


def _penalty(gradients: Tensor) -> Tensor:
    lengths = torch.linalg.vector_norm(gradients, dim=tuple(range(1, gradients.ndim)))
    return (lengths - 1).square().mean()
