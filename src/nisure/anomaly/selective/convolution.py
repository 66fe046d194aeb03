"""Lines through a convolution on a CPU, where PyTorch's double precision is slow and can need gigabytes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nisure.anomaly.selective.tracing import Call
from nisure.runtime.chunks import chunks

LARGEST_UNFOLDED = 2**17  # numbers for each image; PyTorch copies the input once for each tap
FEWEST_FOR_SINGLE = 2**19  # products; below this, converting costs more than it saves
ROWS = 1024  # pixels at a time, so that they stay in the cache from one tap to the next
SINGLE_ROUNDING = 2.0**-24


class Convolution:
    """A convolution of stride 1, channels last. The centre goes through W, and the gap through |W|.

    |W| times the gap is a sum of n terms that are never negative, so single precision errs by at most a share
    n 2^-24 of it. It is widened by twice that, and the lines still enclose the truth. The centre stays double.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, padding: Sequence[int], shape: Sequence[int]) -> None:
        self.convolve = partial(getattr(functional, f"conv{len(shape)}d"), padding=padding)
        weight, n_terms, n_pixels = _channels_last(weight), weight[0].numel(), math.prod(shape)
        unfolds = n_terms * n_pixels <= LARGEST_UNFOLDED or weight.shape[1] == 1
        exactly = partial(_unfolded, self.convolve) if unfolds else partial(_shifted, padding)
        self.centre, self.exact_gap = exactly(weight, bias), exactly(weight.abs(), None)

        largest = float(weight.abs().max()) or 1.0
        self.single, self.widening = (
            (weight.abs() / largest).float(),
            largest * (1 + 2 * (n_terms + 4) * SINGLE_ROUNDING),
        )
        self.is_single = weight.numel() * n_pixels >= FEWEST_FOR_SINGLE and self._rounds_as_assumed(shape)

    @classmethod
    def of(cls, call: Call, device: torch.device) -> "Convolution | None":
        """None for a GPU, and for strides, groups, dilation or uneven padding: those go through PyTorch as they are."""
        weight, shape = call.argument(1, "weight"), call.inputs[0].shape
        is_transposed, n_axes = "transpose" in call.name, weight.ndim - 2
        places = {"stride": 3, "groups": 6, "dilation": 7 if is_transposed else 5}
        is_plain = all(np.all(np.equal(call.argument(at, name, 1), 1)) for name, at in places.items())
        if device.type != "cpu" or shape[: -n_axes - 1] != (1,) or not is_plain:
            return None
        padding, is_uneven = np.divmod(np.subtract(call.output.shape[2:], shape[2:]) + weight.shape[2:] - 1, 2)
        if is_uneven.any() or (padding < 0).any():
            return None
        if is_transposed:
            weight = weight.transpose(0, 1).flip(tuple(range(2, weight.ndim)))
        return cls(weight, call.argument(2, "bias"), padding.tolist(), shape[2:])

    def __call__(self, lines: Tensor) -> Tensor:
        lower, upper = lines[:, 0].chunk(2)
        gap, factor = self._single_gap(upper - lower) if self.is_single else (self.exact_gap(upper - lower), 1.0)
        centre = self.centre(torch.lerp(lower, upper, 0.5))
        result = centre.new_empty((4, *centre.shape[2:], centre.shape[1])).movedim(-1, 1)
        torch.sub(centre, gap, alpha=factor / 2, out=result[:2])
        torch.add(centre, gap, alpha=factor / 2, out=result[2:])
        return result[:, None]

    def _single_gap(self, gaps: Tensor) -> tuple[Tensor, float]:
        """A tensor and a factor for it. Scaling the gaps to at most 1 keeps any units within single precision."""
        largest = float(gaps.amax())
        if largest <= 0:
            return gaps.new_zeros(()), 0.0
        return self.convolve(gaps.div_(largest).float(), self.single), largest * self.widening

    def _rounds_as_assumed(self, shape: Sequence[int]) -> bool:
        """PyTorch can be set to convolve in half precision, or may choose a transform that subtracts."""
        draws = torch.rand((1, *shape, self.single.shape[1]), generator=torch.Generator().manual_seed(0))
        gaps = draws.double().movedim(-1, 1).pow_(16)  # a few terms dominate, so that errors cannot average out
        exact = self.exact_gap(gaps)
        gap, factor = self._single_gap(gaps)
        return bool((gap.double() * factor >= exact).all())


def _unfolded(convolve: Callable[..., Tensor], weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    return lambda images: convolve(images, weight, bias)


def _shifted(padding: Sequence[int], weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A matrix product for each tap, on a shifted view of the padded images with their pixels in one row each."""
    n_outputs, _, *kernel = weight.shape
    taps = weight.flatten(2).permute(2, 1, 0).contiguous().unbind()
    margins = [0, 0, *np.repeat(padding[::-1], 2).tolist()]

    def convolve(images: Tensor) -> Tensor:
        padded = functional.pad(images.movedim(1, -1), margins)
        sides, inputs = padded.shape[1:-1], padded.flatten(0, -2)
        shifts = np.ravel_multi_index(tuple(np.indices(kernel)), sides).ravel().tolist()
        outputs = inputs.new_empty((inputs.shape[0], n_outputs))
        for rows in chunks(inputs.shape[0] - shifts[-1], ROWS):
            block = outputs[rows].zero_() if bias is None else outputs[rows].copy_(bias)
            for shift, tap in zip(shifts, taps, strict=True):
                block.addmm_(inputs[rows.start + shift : rows.stop + shift], tap)
        valid = (slice(side - size + 1) for side, size in zip(sides, kernel, strict=True))
        return outputs.view(-1, *sides, n_outputs)[:, *valid].movedim(-1, 1)

    return convolve


def _channels_last(values: Tensor) -> Tensor:
    return values.movedim(1, -1).contiguous().movedim(-1, 1)
