"""A conditional variational autoencoder for z-maps.

It has no skip connections, since they would copy a lesion into the reconstruction.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nisure.inputs.support import Support
from nisure.runtime.chunks import Runner, library_threads
from nisure.runtime.progress import tracked

CHANNELS = (1, 8, 16, 32)
LATENT_SIZE = 10
KL_WEIGHT = 3.0
N_STEPS = 200
LEARNING_RATE = 1e-3
BATCH_SIZES = {2: 16, 3: 8}  # by the number of axes


class CVAE(nn.Module):
    """`forward` decodes the posterior mean, so it is piecewise linear in the image."""

    def __init__(self, shape: tuple[int, ...], n_conditions: int) -> None:
        super().__init__()
        convolution = nn.Conv2d if len(shape) == 2 else nn.Conv3d
        self.pool = nn.MaxPool2d(2) if len(shape) == 2 else nn.MaxPool3d(2)
        self.shape = shape
        self.core = tuple(math.ceil(length / 8) for length in shape)
        self.padding = [amount for length in reversed(shape) for amount in (0, -length % 8)]
        width = CHANNELS[-1] * math.prod(self.core)
        self.encoder = nn.ModuleList(convolution(a, b, 3, padding=1) for a, b in pairwise(CHANNELS))
        self.mean = nn.Linear(width + n_conditions, LATENT_SIZE)
        self.log_variance = nn.Linear(width + n_conditions, LATENT_SIZE)
        self.expand = nn.Linear(LATENT_SIZE + n_conditions, width)
        self.decoder = nn.ModuleList(convolution(a, b, 3, padding=1) for a, b in pairwise(CHANNELS[::-1]))

    def encode(self, images: Tensor, conditions: Tensor) -> Tensor:
        hidden = functional.pad(images, self.padding) if any(self.padding) else images
        for layer in self.encoder:
            hidden = self.pool(layer(hidden)).relu()
        return torch.cat([hidden.flatten(1), conditions], dim=1)

    def decode(self, latent: Tensor, conditions: Tensor) -> Tensor:
        hidden = self.expand(torch.cat([latent, conditions], dim=1)).reshape(-1, CHANNELS[-1], *self.core)
        for layer in self.decoder:
            hidden = layer(functional.interpolate(hidden.relu(), scale_factor=2))
        return hidden[:, :, *map(slice, self.shape)]

    def forward(self, images: Tensor, conditions: Tensor) -> Tensor:
        return self.decode(self.mean(self.encode(images, conditions)), conditions)


def train(
    zmaps: np.ndarray, conditions: np.ndarray, support: Support, runner: Runner, device: str
) -> dict[str, np.ndarray]:
    """The weights that minimise half the squared error in the support plus KL_WEIGHT times the KL divergence."""
    rng = runner.rng("training")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        network = _placed(CVAE(support.pixels.shape, conditions.shape[1]), device)
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    inside = _tensor(support.pixels, device)
    with library_threads(runner.n_workers), torch.enable_grad():
        for _ in tracked(range(N_STEPS), N_STEPS, "Training the CVAE", runner.progress):
            batch = rng.choice(len(zmaps), BATCH_SIZES[support.pixels.ndim], replace=False)
            images, given = (_tensor(support.spread(zmaps[batch])[:, None], device), _tensor(conditions[batch], device))
            hidden = network.encode(images, given)
            mean, log_variance = network.mean(hidden), network.log_variance(hidden).clamp(max=10)
            latent = mean + (log_variance / 2).exp() * _tensor(rng.standard_normal(mean.shape), device)
            error = ((network.decode(latent, given) - images) * inside).square().sum()
            divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum()
            optimiser.zero_grad()
            ((error + KL_WEIGHT * divergence) / (2 * len(batch))).backward()
            optimiser.step()
    return {name: weights.contiguous().cpu().numpy() for name, weights in network.state_dict().items()}


def restore(weights: dict[str, np.ndarray], support: Support) -> CVAE:
    with torch.random.fork_rng(devices=[]):
        network = CVAE(support.pixels.shape, weights["expand.weight"].shape[1] - LATENT_SIZE)
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network.eval()


def reconstruct(
    weights: dict[str, np.ndarray],
    zmaps: np.ndarray,
    conditions: np.ndarray,
    support: Support,
    runner: Runner,
    device: str,
) -> np.ndarray:
    network = _placed(restore(weights, support), device)

    # One at a time, so that nobody's result depends, even by rounding, on who else is tested.
    @torch.inference_mode()
    def work(row: int) -> np.ndarray:
        image, given = support.spread(zmaps[row])[None, None], conditions[None, row]
        return network(_tensor(image, device), _tensor(given, device))[0, 0].cpu().numpy()[support.pixels]

    return np.array(runner.map(work, range(len(zmaps)), "Reconstructing"))


def _placed(network: CVAE, device: str) -> CVAE:
    layout = torch.channels_last if len(network.shape) == 2 else torch.channels_last_3d
    return network.to(device, memory_format=layout)  # type: ignore[call-overload]


def _tensor(values: np.ndarray, device: str) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)
