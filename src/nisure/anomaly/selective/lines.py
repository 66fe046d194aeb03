"""Arithmetic on a lower and an upper straight line through a window.

Lines are one tensor with a first axis of four: the lower line at the window's start and end, then the upper
line at both. The true value lies between them over the whole window, and they coincide if no unit switches.
"""

from collections.abc import Callable

import torch
from torch import Tensor


def rectified(lines: Tensor, leak: float = 0.0) -> Tensor:
    """Around max(x, leak x), for a leak in [0, 1].

    A chord lies above it. Below it lie both of its pieces; keep the one that is higher in the middle.
    """
    result = torch.empty_like(lines)
    slope = torch.add(lines[0], lines[1], out=result[2]).gt_(0)
    torch.mul(lines[:2], slope.clamp_min_(leak) if leak else slope, out=result[:2])
    torch.clamp_min(lines[2:], lines[2:] * leak if leak else 0, out=result[2:])
    return result


def negated(lines: Tensor) -> Tensor:
    return -lines.roll(2, 0)


def scaling(slope: Tensor) -> Callable[[Tensor], Tensor]:
    """Multiplication by `slope`, which swaps the lines where it is negative."""
    falls = slope < 0
    swaps = bool(falls.any())

    def scaled(lines: Tensor) -> Tensor:
        lines = lines.reshape(4, *[1] * (slope.ndim + 1 - lines.ndim), *lines.shape[1:])
        return (torch.where(falls, lines.roll(2, 0), lines) if swaps else lines) * slope

    return scaled


def centre_and_radius(lines: Tensor) -> tuple[Tensor, Tensor]:
    radius = (lines[2:] - lines[:2]).mul_(0.5)
    return lines[:2] + radius, radius


def around(centre: Tensor, radius: Tensor) -> Tensor:
    lines = centre.new_empty((2, *centre.shape))
    torch.sub(centre, radius, out=lines[0])
    torch.add(centre, radius, out=lines[1])
    return lines.flatten(0, 1)
