"""How each operation carries the lines of `lines.py` from its inputs to its output."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import torch
from torch import Tensor
from torch.nn import functional

from nisure.anomaly.selective.convolution import Convolution
from nisure.anomaly.selective.lines import around, centre_and_radius, negated, rectified, scaling
from nisure.anomaly.selective.tracing import Call, Node, unsupported

Step = Callable[..., Tensor]


def weighted(call: Call, device: torch.device) -> Step:
    """Convolutions and dense layers: the centre goes through W, and the half-gap through |W|."""
    _only_first(call)
    if call.name != "linear" and (convolution := Convolution.of(call, device)):
        return convolution
    weight = call.argument(1, "weight")
    options = {name: value for name, value in call.kwargs.items() if name not in ("weight", "bias")}
    absolute = replace(call, args=(call.args[0], weight.abs(), None, *call.args[3:]), kwargs=options)
    batch = (-1, *call.inputs[0].shape[1 - weight.ndim :])

    def step(lines: Tensor) -> Tensor:
        centre, radius = centre_and_radius(lines)
        return around(call(centre.reshape(batch)), absolute(radius.reshape(batch))).reshape(4, *call.output.shape)

    return step


def product(call: Call, device: torch.device) -> Step:
    """A matrix product with a constant."""
    if len(call.inputs) > 1:
        raise unsupported(f"{call.name} of two values that both depend on the image")
    if call.kwargs:
        raise unsupported(f"{call.name} with {', '.join(call.kwargs)}=")
    absolute = replace(call, args=tuple(arg if isinstance(arg, Node) else arg.abs() for arg in call.args))

    def step(lines: Tensor) -> Tensor:
        centre, radius = centre_and_radius(lines)
        return around(torch.stack([call(end) for end in centre]), torch.stack([absolute(end) for end in radius]))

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
    terms = [scaling(unit - offset) for unit in units]
    return lambda *inputs: reduce(Tensor.add_, (*map(operator.call, terms, inputs), offset))


def relu(call: Call, device: torch.device) -> Step:
    return rectified


def kinked(call: Call, device: torch.device) -> Step:
    """Two straight pieces that meet at zero: f(x) = f(1) relu(x) + f(-1) relu(-x)."""
    _only_first(call)
    right, left = _probe(call, device, [1.0]), _probe(call, device, [-1.0])
    if call.name == "leaky_relu" and 0 <= (leak := -float(left.max())) <= 1:
        return partial(rectified, leak=leak)
    times_right, times_left = scaling(right), scaling(left)
    return lambda lines: times_right(rectified(lines)) + times_left(rectified(negated(lines)))


def clamped(call: Call, device: torch.device) -> Step:
    _only_first(call)
    lowest, highest = _probe(call, device, [-torch.inf]), _probe(call, device, [torch.inf])

    def step(lines: Tensor) -> Tensor:
        if lowest.isfinite().all():
            lines = lowest + rectified(lines - lowest)
        if highest.isfinite().all():
            lines = highest + negated(rectified(highest + negated(lines)))
        return lines

    return step


def larger(call: Call, device: torch.device) -> Step:
    """max(a, b) = a + relu(b - a), and min(a, b) = -max(-a, -b)."""
    turned = negated if call.name == "minimum" else lambda lines: lines

    def step(*inputs: Tensor) -> Tensor:
        supply, shape = iter(inputs), call.output.shape
        ends = (next(supply) if isinstance(arg, Node) else [arg] * 4 for arg in call.args)
        first, second = (turned(torch.stack([end.expand(shape) for end in lines])) for lines in ends)
        return turned(first + rectified(second + negated(first)))

    return step


def max_pool(call: Call, device: torch.device) -> Step:
    """Above, the largest upper line at each end. Below, the one lower line that is highest in the middle."""
    name = call.name.removesuffix("_with_indices")
    n_axes, options = int(name[-2]), {key: value for key, value in call.kwargs.items() if key != "return_indices"}
    sizes = call.args[1 : 2 if "adaptive" in name else 6]
    batch = (-1, *call.inputs[0].shape[-n_axes - 1 :])

    def pooled(values: Tensor) -> tuple[Tensor, Tensor]:
        return getattr(functional, name)(values.reshape(batch), *sizes, **options, return_indices=True)

    def step(lines: Tensor) -> Tensor:
        upper, places = pooled(lines[2:])[0], pooled(lines[0] + lines[1])[1]
        lower = [end.reshape(batch).flatten(2).gather(2, places.flatten(2)).view(places.shape) for end in lines[:2]]
        return torch.cat([*lower, upper]).reshape(4, *call.output.shape)

    return step


def rising(call: Call, device: torch.device) -> Step:
    """Linear operations with no negative weight act on each line alone."""
    return lambda *inputs: torch.stack([call(*ends) for ends in zip(*inputs, strict=True)])


def resampled(call: Call, device: torch.device) -> Step:
    """Those that leave the first axis alone take all four ends as one batch."""
    if call.name == "interpolate" and call.argument(3, "mode") in ("bicubic", "lanczos"):
        raise unsupported(f"{call.argument(3, 'mode')} interpolation, with its negative weights")
    if call.name.startswith("avg_pool") and (call.argument(6, "divisor_override") or 1) < 0:
        raise unsupported(f"{call.name} with a negative divisor")
    return lambda *inputs: call(*(lines.flatten(0, 1) for lines in inputs)).unflatten(0, (4, -1))


def joined(call: Call, device: torch.device) -> Step:
    keeps_first_axis = all(node.shape[0] == call.output.shape[0] for node in call.inputs)
    is_batched = keeps_first_axis and len(call.inputs) == len(call.argument(0, "tensors"))
    return (resampled if is_batched else rising)(call, device)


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
    max_pool: "max_pool1d max_pool2d max_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d "
    "max_pool1d_with_indices max_pool2d_with_indices max_pool3d_with_indices",
    resampled: "interpolate avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d "
    "adaptive_avg_pool3d",
    joined: "cat concat concatenate",
    rising: "pad stack hstack getitem chunk split unbind narrow select permute transpose movedim swapaxes t tile "
    "T mT flip roll expand expand_as repeat repeat_interleave pixel_shuffle pixel_unshuffle sum mean",
    reshaped: "view reshape view_as reshape_as flatten unflatten squeeze unsqueeze contiguous clone detach "
    "to double type_as dropout dropout1d dropout2d dropout3d",
}
RULES = {name: rule for rule, names in NAMES.items() for name in names.split()}


def _probe(call: Call, device: torch.device, values: list[float]) -> Tensor:
    # The call may work in place on a constant, so it gets a copy.
    call = replace(call, args=tuple(arg.clone() if isinstance(arg, Tensor) else arg for arg in call.args))
    inputs = zip(call.inputs, values, strict=True)
    return call(*(torch.full(node.shape, value, dtype=torch.float64, device=device) for node, value in inputs))


def _only_first(call: Call) -> None:
    if len(call.inputs) > 1 or not call.args or not isinstance(call.args[0], Node):
        raise unsupported(f"{call.name} with a second argument that depends on the image")
