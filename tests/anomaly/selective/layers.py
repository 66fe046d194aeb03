"""Every supported layer, as modules and as functions, for random networks with `n` spatial axes."""

import math

import torch
from torch import nn
from torch.nn import functional

SHAPES = {2: (8, 8), 3: (4, 6, 4)}
LINEAR = {2: "bilinear", 3: "trilinear"}


class Apply(nn.Module):
    """`function` of the input and of random constants of the given shapes."""

    def __init__(self, function, *shapes):
        super().__init__()
        self.function = function
        self.constants = nn.ParameterList(torch.randn(shape) / math.sqrt(math.prod(shape[1:])) for shape in shapes)

    def forward(self, values):
        return self.function(values, *self.constants)


class Around(nn.Module):
    """Layers on four channels, between others that mix in two covariates."""

    def __init__(self, layers, n):
        super().__init__()
        self.shape, self.covariates = SHAPES[n], nn.Linear(2, 4)
        self.first, self.mix = module("Conv", n)(1, 4, 3, padding=1), module("Conv", n)(6, 4, 1)
        self.rest = nn.Sequential(*layers, module("Conv", n)(4, 1, 3, padding=1))

    def forward(self, image, condition):
        planes = condition.view(1, -1, *[1] * len(self.shape))
        hidden = torch.cat([self.first(image).relu(), planes.expand(-1, -1, *self.shape)], 1)
        return self.rest(self.mix(hidden) + self.covariates(condition).view(1, 4, *planes.shape[2:]) / 8)


def around(layers, n):
    return Around(layers, n).double().eval()


def module(name, n):
    return getattr(nn, f"{name}{n}d")


def function(name, n, source=functional):
    return getattr(source, f"{name}{n}d")


def trained_norm(norm):
    for values in (norm.weight, norm.bias, norm.running_mean):
        nn.init.normal_(values)
    nn.init.uniform_(norm.running_var, 0.5, 2)
    return norm


def in_place(x):
    total = torch.zeros_like(x)
    total += x.relu()
    total *= -2
    return total.sub_(x)


def variational(x):
    mean, log_variance = x.chunk(2, dim=1)
    log_variance.exp()
    return torch.cat([mean, torch.ones_like(mean)], dim=1)


def dense(n):
    size = 4 * math.prod(SHAPES[n])
    hidden = [nn.Linear(size, 9), trained_norm(nn.BatchNorm1d(9)), nn.ReLU(True), nn.Linear(9, size)]
    return [nn.Flatten(), *hidden, nn.Unflatten(1, (4, *SHAPES[n]))]


def dense_functions(n):
    def layers(x, first, bias, second):
        hidden = functional.relu(functional.linear(torch.flatten(x, 1), first, bias))
        return torch.matmul(input=hidden, other=second.T).view_as(x)

    size = 4 * math.prod(SHAPES[n])
    return [Apply(layers, (9, size), (9,), (size, 9))]


def convolution_functions(n):
    def layers(x, first, second, bias):
        hidden = function("conv", n)(input=x, weight=first, stride=2, padding=1)
        return function("conv_transpose", n, torch)(torch.relu(hidden), second, bias, 2, 1, 1)

    return [Apply(layers, (3, 4, *[3] * n), (3, 4, *[3] * n), (4,))]


def pool_functions(n):
    def layers(x):
        largest = function("max_pool", n)(x, kernel_size=2) - function("max_pool", n, torch)(-x, 3, 2, 1)
        pooled = largest + function("avg_pool", n)(x, 2) + function("max_pool", n)(x, 2, return_indices=True)[0]
        return functional.interpolate(pooled, x.shape[2:], mode=LINEAR[n]) + functional.interpolate(pooled, None, 2)

    return [Apply(layers)]


LAYERS = {
    "strided and transposed": lambda n: [
        module("Conv", n)(4, 3, 3, 2, 1, padding_mode="reflect"),
        module("ConvTranspose", n)(3, 4, 4, 2, 1),
    ],
    "kernels": lambda n: [
        module("Conv", n)(4, 5, (3, 1, 2)[:n], bias=False),
        nn.ReLU(),
        module("ConvTranspose", n)(5, 4, (5, 3, 2)[:n], padding=(1, 1, 0)[:n]),
    ],
    "groups and dilation": lambda n: [
        module("Conv", n)(4, 4, 3, padding="same", groups=2),
        module("Conv", n)(4, 4, 3, padding=2, dilation=2),
        module("ConvTranspose", n)(4, 4, 3, padding=2, dilation=2),
    ],
    "convolution functions": convolution_functions,
    "dense": dense,
    "dense functions": dense_functions,
    "batch norm": lambda n: [trained_norm(module("BatchNorm", n)(4)), nn.Dropout(), module("Dropout", n)()],
    "batch norm function": lambda n: [
        Apply(lambda x, mean, sd, weight: functional.batch_norm(x, mean, sd.square() + 0.5, weight), *[(4,)] * 3)
    ],
    "leaky": lambda n: [nn.LeakyReLU(0.2, inplace=True), nn.PReLU(4, -0.5), Apply(torch.abs)],
    "leaky functions": lambda n: [
        Apply(lambda x: functional.leaky_relu(x) - functional.leaky_relu_(x + 0.1, 3) + functional.leaky_relu(-x, -0.3))
    ],
    "clamped": lambda n: [nn.Hardtanh(-0.1, 0.3), nn.ReLU6(), Apply(lambda x: x.clamp(max=0.2))],
    "max pool, linear upsampling": lambda n: [
        module("MaxPool", n)(3, 2, 1),
        nn.Upsample(scale_factor=2, mode=LINEAR[n], align_corners=True),
    ],
    "average pool, nearest upsampling": lambda n: [
        nn.ReLU(),
        module("AvgPool", n)(3, 2, ceil_mode=True),
        nn.Upsample(SHAPES[n]),
    ],
    "adaptive pools": lambda n: [
        module("AdaptiveMaxPool", n)(3),
        module("AdaptiveAvgPool", n)(2),
        nn.Upsample(SHAPES[n]),
    ],
    "pool functions": pool_functions,
    "sums": lambda n: [
        Apply(lambda x: (1 - x.relu()) / -3 + torch.add(x, x.relu(), alpha=-2) - x.mean(dim=(2, 3), keepdim=True))
    ],
    "concatenation": lambda n: [
        Apply(lambda x: torch.cat([x.relu(), -x], dim=-n - 1)),
        module("Conv", n)(8, 4, 1),
        Apply(lambda x: torch.concat((x, x.relu())).sum(0, keepdim=True) - torch.stack([x, x.abs()]).mean(0)),
    ],
    "shapes": lambda n: [
        Apply(lambda x: functional.pad(x.float().transpose(2, -1)[..., 1:], (0, 1)).view(len(x), x.size(1), *SHAPES[n]))
    ],
    "max and min": lambda n: [Apply(lambda x: torch.min(torch.max(x, 0.1 * x), other=x.flip(2)).max(-x))],
    "larger and smaller": lambda n: [Apply(lambda x: torch.maximum(x, -x.flip(2)).minimum(torch.tensor(0.3)))],
    "in place": lambda n: [Apply(in_place)],
    "unused branch": lambda n: [Apply(variational)],
}
