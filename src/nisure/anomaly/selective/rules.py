"""How each operation carries a lower and an upper straight line through a window.

Lines are one tensor with a first axis of four: the lower line at the window's start and end, then the upper
line at both. The true value lies between them over the whole window, and they coincide if no unit switches.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from nisure.anomaly.selective.tracing import Call, Node, unsupported

Step = Callable[..., Tensor]


def weighted(call: Call, device: torch.device) -> Step:
    """Convolutions and dense layers: the centre goes through W, and the half-gap through |W|."""
    _only_first(call)
    weight = call.argument(1, "weight")
    options = {name: value for name, value in call.kwargs.items() if name not in ("weight", "bias")}
    absolute = replace(call, args=(call.args[0], weight.abs(), None, *call.args[3:]), kwargs=options)
    batch = (-1, *call.inputs[0].shape[1 - weight.ndim :])

    def step(lines: Tensor) -> Tensor:
        centre, radius = _centre_and_radius(lines)
        return _around(call(centre.reshape(batch)), absolute(radius.reshape(batch))).reshape(4, *call.output.shape)

    return step


def product(call: Call, device: torch.device) -> Step:
    """A matrix product with a constant."""
    if len(call.inputs) > 1:
        raise unsupported(f"{call.name} of two values that both depend on the image")
    absolute = replace(call, args=tuple(arg if isinstance(arg, Node) else arg.abs() for arg in call.args))

    def step(lines: Tensor) -> Tensor:
        centre, radius = _centre_and_radius(lines)
        return _around(torch.stack([call(end) for end in centre]), torch.stack([absolute(end) for end in radius]))

    return step


def scaled_sum(call: Call, device: torch.device) -> Step:
    """Element-wise affine operations. Their slopes and offset are read off at zeros and ones."""
    if call.name in ("mul", "rmul", "multiply") and len(call.inputs) > 1:
        raise unsupported("a product of two values that both depend on the image")
    if call.name in ("div", "truediv", "divide", "batch_norm"):
        _only_first(call)
    if call.kwargs.get("rounding_mode") or (call.name == "batch_norm" and call.argument(5, "training")):
        raise unsupported(f"{call.name} with rounding or with the batch's own statistics")
    offset, *units = (
        _probe(call, device, [float(at == which) for at in range(len(call.inputs))])
        for which in range(-1, len(call.inputs))
    )
    slopes = [unit - offset for unit in units]
    return lambda *inputs: sum((_times(slope, lines) for slope, lines in zip(slopes, inputs, strict=True)), offset)


def relu(call: Call, device: torch.device) -> Step:
    return _rectified


def kinked(call: Call, device: torch.device) -> Step:
    """Two straight pieces that meet at zero: f(x) = f(1) relu(x) + f(-1) relu(-x)."""
    _only_first(call)
    right, left = _probe(call, device, [1.0]), _probe(call, device, [-1.0])
    return lambda lines: _times(right, _rectified(lines)) + _times(left, _rectified(_negated(lines)))


def clamped(call: Call, device: torch.device) -> Step:
    _only_first(call)
    lowest, highest = _probe(call, device, [-torch.inf]), _probe(call, device, [torch.inf])

    def step(lines: Tensor) -> Tensor:
        if lowest.isfinite().all():
            lines = lowest + _rectified(lines - lowest)
        if highest.isfinite().all():
            lines = highest + _negated(_rectified(highest + _negated(lines)))
        return lines

    return step


def larger(call: Call, device: torch.device) -> Step:
    """max(a, b) = a + relu(b - a), and min(a, b) = -max(-a, -b)."""
    turned = _negated if call.name == "minimum" else lambda lines: lines

    def step(*inputs: Tensor) -> Tensor:
        supply, shape = iter(inputs), call.output.shape
        ends = (next(supply) if isinstance(arg, Node) else [arg] * 4 for arg in call.args)
        first, second = (turned(torch.stack([end.expand(shape) for end in lines])) for lines in ends)
        return turned(first + _rectified(second + _negated(first)))

    return step


def max_pool(call: Call, device: torch.device) -> Step:
    """Above, the largest upper line at each end. Below, the one lower line that is highest in the middle."""
    n_axes = int(call.name[-2])
    batch = (-1, *call.inputs[0].shape[-n_axes - 1 :])

    def step(lines: Tensor) -> Tensor:
        pooled, places = call(torch.cat([lines[:1] + lines[1:2], lines[2:]]).reshape(batch), return_indices=True)
        pooled, places = pooled.reshape(3, *call.output.shape), places.reshape(3, *call.output.shape)
        lower = (
            lines[:2].flatten(-n_axes).gather(-1, places[0].flatten(-n_axes).expand(2, *[-1] * (places.ndim - n_axes)))
        )
        return torch.cat([lower.reshape(2, *call.output.shape), pooled[1:]])

    return step


def rising(call: Call, device: torch.device) -> Step:
    """Linear operations with no negative weight act on each line alone."""
    if call.name == "interpolate" and call.argument(3, "mode") in ("bicubic", "lanczos"):
        raise unsupported("interpolation with negative weights")
    return lambda *inputs: torch.stack([call(*ends) for ends in zip(*inputs, strict=True)])


def reshaped(call: Call, device: torch.device) -> Step:
    if call.name.startswith("dropout") and call.argument(2, "training", call.kwargs.get("train", True)):
        raise unsupported("dropout in training mode")
    if not isinstance(call.args[0], Node):
        return lambda lines: call(lines[0]).expand(4, *call.output.shape)
    return lambda lines, *_: lines.reshape(4, *call.output.shape)


NAMES = {
    weighted: "linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d",
    product: "matmul rmatmul mm",
    scaled_sum: "add radd sub rsub subtract neg mul rmul multiply div truediv divide batch_norm",
    relu: "relu",
    kinked: "leaky_relu prelu abs",
    clamped: "clamp clip clamp_min clamp_max hardtanh relu6",
    larger: "maximum minimum",
    max_pool: "max_pool1d max_pool2d max_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d",
    rising: "interpolate avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d "
    "adaptive_avg_pool3d pad cat concat concatenate stack getitem chunk split unbind narrow permute transpose "
    "T mT flip roll expand expand_as repeat repeat_interleave pixel_shuffle pixel_unshuffle sum mean",
    reshaped: "view reshape view_as reshape_as flatten unflatten squeeze unsqueeze contiguous clone detach "
    "to double type_as dropout dropout1d dropout2d dropout3d",
}
RULES = {name: rule for rule, names in NAMES.items() for name in names.split()}


def _rectified(lines: Tensor) -> Tensor:
    """A chord lies above relu. Below it lie both the line and zero; keep the one that is higher in the middle."""
    return torch.cat([lines[:2] * (lines[0] + lines[1] > 0), lines[2:].clamp_min(0)])


def _negated(lines: Tensor) -> Tensor:
    return -lines.roll(2, 0)


def _times(slope: Tensor, lines: Tensor) -> Tensor:
    lines = lines.reshape(4, *[1] * (slope.ndim + 1 - lines.ndim), *lines.shape[1:])
    return slope * torch.where(slope < 0, lines.roll(2, 0), lines)


def _centre_and_radius(lines: Tensor) -> tuple[Tensor, Tensor]:
    radius = (lines[2:] - lines[:2]).mul_(0.5)
    return lines[:2] + radius, radius


def _around(centre: Tensor, radius: Tensor) -> Tensor:
    lines = centre.new_empty((2, *centre.shape))
    torch.sub(centre, radius, out=lines[0])
    torch.add(centre, radius, out=lines[1])
    return lines.flatten(0, 1)


def _probe(call: Call, device: torch.device, values: list[float]) -> Tensor:
    # The call may work in place on a constant, so it gets a copy.
    call = replace(call, args=tuple(arg.clone() if isinstance(arg, Tensor) else arg for arg in call.args))
    inputs = zip(call.inputs, values, strict=True)
    return call(*(torch.full(node.shape, value, dtype=torch.float64, device=device) for node, value in inputs))


def _only_first(call: Call) -> None:
    if len(call.inputs) > 1 or not call.args or not isinstance(call.args[0], Node):
        raise unsupported(f"{call.name} with a second argument that depends on the image")
