import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import nisure
from nisure import InputError
from nisure.anomaly.selective import convolution
from nisure.anomaly.selective.envelope import NetworkEnvelope
from tests.anomaly.selective.brute_force import assert_matches_a_grid_search, outputs, threshold_for
from tests.anomaly.selective.layers import LAYERS, SHAPES, Apply, around

CONDITION = np.array([0.7, -1.2])


@pytest.fixture(
    params=[(name, n_axes) for name in LAYERS for n_axes in SHAPES], ids=lambda case: "{} {}-D".format(*case)
)
def network(request):
    name, n_axes = request.param
    torch.manual_seed(0)
    return around(LAYERS[name](n_axes), n_axes)


def assert_encloses(network, rng, *, unit=1.0, device="cpu"):
    start, direction = unit * rng.normal(size=(2, *network.shape))
    envelope, shares = NetworkEnvelope(network, start, CONDITION, device), np.linspace(0, 1, 21)
    for width in (3, 0.1, 0):
        lines = envelope(np.array([start, start + width * direction]))
        truth = outputs(network, start + np.multiply.outer(shares * width, direction), CONDITION)
        lower, upper = (first + np.multiply.outer(shares, last - first) for first, last in (lines[:2], lines[2:]))
        rounding = 1e-12 * np.abs(truth).max()
        assert (lower <= truth + rounding).all() and (upper >= truth - rounding).all()
    np.testing.assert_allclose(lower, upper, rtol=0, atol=rounding)


def test_the_lines_enclose_the_network_over_the_whole_window(network, rng):
    assert_encloses(network, rng)


def test_the_truncation_set_matches_a_grid_search(network, rng):
    image = rng.normal(size=network.shape)
    assert_matches_a_grid_search(network, image, CONDITION, threshold_for(network, image, CONDITION, 2))


@pytest.mark.gpu
@pytest.mark.parametrize("n_axes", SHAPES)
def test_the_lines_enclose_it_on_a_gpu(n_axes, rng):
    for layers in LAYERS.values():
        assert_encloses(around(layers(n_axes), n_axes), rng, device="cuda")


@pytest.fixture
def as_if_large(monkeypatch):
    for name, value in {"LARGEST_UNFOLDED": 0, "FEWEST_FOR_SINGLE": 0, "ROWS": 50}.items():
        monkeypatch.setattr(convolution, name, value)


@pytest.mark.parametrize("unit", [1, 1e60])
@pytest.mark.parametrize("n_axes", SHAPES)
def test_the_fast_convolution_encloses_pytorchs_lines_and_is_barely_wider(rng, monkeypatch, as_if_large, n_axes, unit):
    """PyTorch's own convolution is also the path of a GPU."""
    torch.manual_seed(0)
    network = around(LAYERS["kernels"](n_axes), n_axes)
    assert_encloses(network, rng, unit=unit)
    ends = unit * rng.normal(size=(2, *network.shape))
    fast = NetworkEnvelope(network, ends[0], CONDITION, "cpu")
    assert sum(getattr(step, "is_single", False) for step in fast.steps) >= 5
    monkeypatch.setattr(convolution.Convolution, "of", lambda *_: None)
    slow, fast = NetworkEnvelope(network, ends[0], CONDITION, "cpu")(ends), fast(ends)
    assert (fast[:2] < slow[:2]).all() and (fast[2:] > slow[2:]).all()
    np.testing.assert_allclose(fast[2:] - fast[:2], slow[2:] - slow[:2], rtol=1e-3)


def test_single_precision_is_not_used_where_pytorch_rounds_it_further(as_if_large):
    weight = torch.randn(8, 8, 3, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert convolution.Convolution(weight, None, [1, 1], (16, 16)).is_single
    with torch.autocast("cpu", torch.bfloat16):
        assert not convolution.Convolution(weight, None, [1, 1], (16, 16)).is_single


@pytest.mark.parametrize(
    ("layer", "name"),
    [
        (nn.Sigmoid(), "sigmoid"),
        (nn.Tanh(), "tanh"),
        (nn.GELU(), "gelu"),
        (nn.ELU(), "elu"),
        (nn.SiLU(inplace=True), "silu"),
        (nn.Softmax(1), "softmax"),
        (nn.LayerNorm(8), "layer_norm"),
        (nn.InstanceNorm2d(4), "instance_norm"),
        (nn.LPPool2d(2, 1), "lp_pool2d"),
        (nn.Threshold(0.1, 5), "threshold"),
        (nn.AvgPool2d(1, divisor_override=-1), "negative divisor"),
        (Apply(lambda x: 1 / x), "rdiv|rtruediv|reciprocal"),
        (Apply(lambda x: x + torch.randn_like(x)), "randn_like"),
        (nn.GroupNorm(2, 4), "group_norm"),
        (nn.BatchNorm2d(4, track_running_stats=False), "batch's own statistics"),
        (nn.Upsample(size=8, mode="bicubic"), "bicubic"),
        (Apply(lambda x: x * x), "product"),
        (Apply(lambda x: x if x.sum() > 0 else -x), "__bool__"),
        (Apply(lambda x: x + torch.randn(x.shape)), "sampling"),
        (Apply(lambda x: x.long().double()), "long"),
        (Apply(lambda x: functional.dropout(x)), "dropout"),
    ],
)
def test_anything_else_is_refused_by_name(rng, layer, name):
    with pytest.raises(InputError, match=f"uses .*({name})"):
        nisure.selective_test(
            around([layer], 2), rng.normal(size=(8, 8)), threshold=1, covariance=1, condition=CONDITION
        )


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
