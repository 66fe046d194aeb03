"""The default 3-D GAN as a textbook would write it: the oracle for the tuned one, and its benchmark's peer."""

import math

import torch
from torch import nn
from torch.nn import functional


class Bias(nn.Module):
    def __init__(self, n_conditions, *shape):
        super().__init__()
        self.table = nn.Parameter(torch.zeros(n_conditions, *shape))

    def forward(self, conditions):
        return (0.1 * conditions @ self.table.flatten(1)).view(-1, *self.table.shape[1:])


class PlainMaker(nn.Module):
    def __init__(self, inside, n_conditions, width=16, noise_size=128):
        super().__init__()
        self.inside, self.core = torch.tensor(inside).float(), [length // 8 for length in inside.shape]
        channels = [4 * width, 2 * width, width, 1]
        self.dense = nn.Linear(noise_size + n_conditions, channels[0] * math.prod(self.core), bias=False)
        self.norms = nn.ModuleList(nn.BatchNorm3d(n) for n in channels[:3])
        self.layers = nn.ModuleList(nn.ConvTranspose3d(*channels[at : at + 2], 4, 2, 1, bias=False) for at in range(3))
        self.biases = nn.ModuleList(
            Bias(n_conditions, channels[at], *(length * 2**at for length in self.core)) for at in (1, 2, 3)
        )

    def forward(self, noise, conditions):
        hidden = self.dense(torch.cat([noise, conditions], 1)).view(len(noise), -1, *self.core)
        for norm, layer, bias in zip(self.norms, self.layers, self.biases, strict=True):
            hidden = layer(norm(hidden).relu()) + bias(conditions)
        return 10 * (hidden.sigmoid() - 0.5) * self.inside


class PlainCritic(nn.Module):
    def __init__(self, shape, n_conditions, width=16):
        super().__init__()
        channels = [1, width, 2 * width, 4 * width]
        self.layers = nn.ModuleList(nn.Conv3d(*channels[at : at + 2], 4, 2, 1, bias=False) for at in range(3))
        self.biases = nn.ModuleList(
            Bias(n_conditions, channels[at], *(length // 2**at for length in shape)) for at in (1, 2, 3)
        )
        self.read_out = nn.Linear(channels[3] * math.prod(shape) // 512, n_conditions, bias=False)

    def forward(self, volumes, conditions):
        for layer, bias in zip(self.layers, self.biases, strict=True):
            volumes = functional.leaky_relu(layer(volumes) + bias(conditions), 0.2)
        return (self.read_out(volumes.flatten(1)) * conditions).sum(1)


def critic_losses(critic, real, fake, shares, conditions):
    """Equation 1's distance and penalty, by double backpropagation."""
    shares = shares.view(-1, *[1] * (real.ndim - 1))
    mixed = (shares * real + (1 - shares) * fake).requires_grad_()
    (gradients,) = torch.autograd.grad(critic(mixed, conditions).sum(), mixed, create_graph=True)
    penalty = ((gradients.flatten(1).norm(dim=1) - 1) ** 2).mean()
    return critic(real, conditions).mean() - critic(fake, conditions).mean(), penalty


class PlainLoop:
    def __init__(self, maker, critic, penalty=10):
        self.maker, self.critic, self.penalty = maker, critic, penalty
        self.maker_optimiser = torch.optim.Adam(maker.parameters(), 1e-3, (0.5, 0.99))
        self.critic_optimiser = torch.optim.Adam(critic.parameters(), 2e-3, (0.5, 0.99))

    def step(self, real, conditions, noise, shares):
        with torch.no_grad():
            fake = self.maker(noise, conditions)
        distance, penalty = critic_losses(self.critic, real, fake, shares, conditions)
        self.critic_optimiser.zero_grad()
        (self.penalty * penalty - distance).backward()
        self.critic_optimiser.step()
        loss = -self.critic(self.maker(noise, conditions), conditions).mean()
        self.maker_optimiser.zero_grad()
        loss.backward()
        self.maker_optimiser.step()
        return torch.stack([distance, penalty, loss]).detach()
