import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import nisure
from nisure import InputError
from nisure.anomaly.selective.envelope import NetworkEnvelope


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, values):
        return self.function(values)


def trained_norm(norm):
    for values in (norm.weight, norm.bias, norm.running_mean):
        nn.init.normal_(values)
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


LAYERS = {
    "strided and transposed": lambda: [
        nn.Conv2d(4, 3, 3, 2, 1, padding_mode="reflect"),
        nn.ConvTranspose2d(3, 4, 4, 2, 1),
    ],
    "dense": lambda: [nn.Flatten(), nn.Linear(256, 9), nn.ReLU(True), nn.Linear(9, 256), nn.Unflatten(1, (4, 8, 8))],
    "batch norm": lambda: [trained_norm(nn.BatchNorm2d(4)), nn.Dropout()],
    "leaky": lambda: [nn.LeakyReLU(0.2, inplace=True), nn.PReLU(4, -0.5), Apply(torch.abs)],
    "clamped": lambda: [nn.Hardtanh(-0.1, 0.3), nn.ReLU6(), Apply(lambda x: x.clamp(max=0.2))],
    "max pool": lambda: [nn.MaxPool2d(3, 2, 1), nn.Upsample(scale_factor=2, mode="bilinear")],
    "adaptive pool": lambda: [nn.AdaptiveMaxPool2d(4), nn.AvgPool2d(2), nn.Upsample(size=8)],
    "arithmetic": lambda: [Apply(lambda x: (1 - x.relu()) / -3 + x * 2 - x.mean(dim=(2, 3), keepdim=True))],
    "matrix product": lambda: [Apply(lambda x: x @ torch.linspace(-1, 1, 64, dtype=x.dtype).view(8, 8))],
    "shapes": lambda: [
        Apply(lambda x: functional.pad(x.float().permute(0, 1, 3, 2)[..., 1:], (0, 1)).view(len(x), x.size(1), 8, -1))
    ],
    "larger and smaller": lambda: [Apply(lambda x: torch.maximum(x, -x.flip(2)).minimum(torch.tensor(0.3)))],
    "in place": lambda: [Apply(in_place)],
    "unused branch": lambda: [Apply(variational)],
}


def around(layers):
    return nn.Sequential(
        nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 4, 1), *layers, nn.Conv2d(4, 1, 3, padding=1)
    )


@pytest.fixture(params=LAYERS)
def network(request):
    torch.manual_seed(0)
    return around(LAYERS[request.param]()).double().eval()


def plain(network, images):
    with torch.no_grad(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "float", torch.Tensor.double)
        return np.concatenate([network(torch.tensor(image)[None, None])[0].numpy() for image in images])


def test_the_lines_enclose_the_network_over_the_whole_window(network, rng):
    start, direction = rng.normal(size=(2, 8, 8))
    envelope, shares = NetworkEnvelope(network, start, None, "cpu"), np.linspace(0, 1, 41)[:, None, None]
    for width in (3, 0.1):
        lines = envelope(np.array([start, start + width * direction]))
        truth = plain(network, start + shares * width * direction)
        assert (lines[0] + shares * (lines[1] - lines[0]) <= truth + 1e-12).all()
        assert (lines[2] + shares * (lines[3] - lines[2]) >= truth - 1e-12).all()


def test_the_truncation_set_matches_a_grid_search(network, rng):
    image = rng.normal(size=(8, 8))
    threshold = np.sort(np.abs(image - plain(network, [image])[0]).ravel())[-3:-1].mean()
    test = nisure.selective_test(network, image, threshold=threshold, covariance=1, z_max=8)
    contrast = test.mask / test.mask.sum() - ~test.mask / (~test.mask).sum()
    grid = np.r_[
        np.linspace(-7.99, 7.99, 401), np.clip(np.add.outer(test.intervals, [-1e-6, 1e-6]).ravel(), -7.99, 7.99)
    ]
    images = image + np.multiply.outer(grid - test.z, contrast / np.linalg.norm(contrast))
    same = ((np.abs(images - plain(network, images)) > threshold) == test.mask).all(axis=(1, 2))
    np.testing.assert_array_equal(same, np.searchsorted(test.intervals.ravel(), grid) % 2 == 1)


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nn.Sigmoid(), "sigmoid"),
        (nn.GroupNorm(2, 4), "group_norm"),
        (nn.BatchNorm2d(4, track_running_stats=False), "batch's own statistics"),
        (nn.Upsample(size=8, mode="bicubic"), "negative weights"),
        (Apply(lambda x: x * x), "product"),
        (Apply(lambda x: x if x.sum() > 0 else -x), "__bool__"),
        (Apply(lambda x: x + torch.randn(x.shape)), "sampling"),
        (Apply(lambda x: x.long().double()), "long"),
        (Apply(lambda x: functional.dropout(x)), "dropout"),
    ],
)
def test_anything_else_is_refused_by_name(rng, layer, name):
    with pytest.raises(InputError, match=f"uses .*{name}"):
        nisure.selective_test(around([layer]), rng.normal(size=(8, 8)), threshold=1, covariance=1)


def test_kept_tensors_float32_constants_and_whole_number_conditions(rng):
    class Conditional(nn.Module):
        def __init__(self):
            super().__init__()
            self.kernel, self.offsets = torch.full((1, 1, 3, 3), 0.125), nn.Embedding(3, 1)

        def forward(self, image, site):
            self.last = self.offsets(site)
            return functional.conv2d(image.to(torch.float32), self.kernel, padding=1) + self.last

    network, image = Conditional(), rng.normal(size=(8, 8))
    expected = network(torch.tensor(image)[None, None], torch.tensor([2])).detach()[0, 0]
    test = nisure.selective_test(network, image, threshold=2, covariance=1, condition=2)
    np.testing.assert_allclose(test.reconstruction, expected, atol=1e-6)
