"""The paper's CVAE: three blocks each way, skip connections, 128 channels at the deepest, a latent size of 10.

It needs only PyTorch, so that si4onnx's environment can build it too. si4onnx takes one input and has no nearest
upsampling, so the covariates are constants and the upsampling is linear.
"""

import math

import torch
from torch import nn
from torch.nn import functional


class SkipNetwork(nn.Module):
    def __init__(self, shape):
        super().__init__()
        convolution, pool = (nn.Conv2d, nn.MaxPool2d) if len(shape) == 2 else (nn.Conv3d, nn.MaxPool3d)
        self.core = (128, *(length // 8 for length in shape))
        self.pool, self.grow = pool(2), nn.Upsample(scale_factor=2, mode="bilinear" if len(shape) == 2 else "trilinear")
        self.encoder = nn.ModuleList(convolution(a, b, 3, padding=1) for a, b in [(1, 32), (32, 64), (64, 128)])
        self.mean, self.expand = nn.Linear(math.prod(self.core), 10), nn.Linear(10, math.prod(self.core))
        self.decoder = nn.ModuleList(convolution(a, b, 3, padding=1) for a, b in [(256, 64), (128, 32), (64, 1)])

    def forward(self, hidden):
        skips = []
        for layer in self.encoder:
            skips.append(functional.relu(layer(hidden)))
            hidden = self.pool(skips[-1])
        hidden = self.expand(self.mean(hidden.flatten(1))).reshape(-1, *self.core)
        for layer in self.decoder:
            hidden = layer(torch.cat([self.grow(functional.relu(hidden)), skips.pop()], 1))
        return hidden
