"""Recording what a network does to an image, as a list of calls."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from nisure.runtime.errors import InputError

# These look at a tensor's shape or type, never at its values.
BLIND = frozenset(
    {"shape", "size", "dim", "ndim", "numel", "__len__", "dtype", "device", "is_cuda", "is_nested", "requires_grad"}
    | {
        "is_floating_point",
        "is_contiguous",
        "zeros_like",
        "ones_like",
        "full_like",
        "new_zeros",
        "new_ones",
        "new_full",
    }
)


@dataclass(frozen=True)
class Node:
    """A tensor that depends on the image."""

    index: int
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Call:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    inputs: tuple[Node, ...]
    output: Node
    item: int | None  # which of several results is the output

    def __call__(self, *values: torch.Tensor, **changes: Any) -> Any:
        """Repeat the call, with `values` in place of the inputs."""
        supply = iter(values)
        args, kwargs = _mapped(
            (self.args, self.kwargs), lambda value: next(supply) if isinstance(value, Node) else value
        )
        result = self.function(*args, **kwargs | changes)
        return result if self.item is None else result[self.item]

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)


class Recorder(TorchFunctionMode):
    """Follows real tensors through a forward pass, so loops, helpers and shape arithmetic need no support."""

    def __init__(self, image: torch.Tensor) -> None:
        super().__init__()
        self.calls: list[Call] = []
        self.nodes = {id(image): Node(0, tuple(image.shape))}
        self._alive = [image]  # so that no id is used again

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        args, kwargs = _by_position(args, kwargs or {})
        if name in ("max", "min") and len(args) == 2 and isinstance(args[1], torch.Tensor):
            name += "imum"  # of two tensors, and not along an axis
        if name == "float":  # the certificate needs double precision throughout
            return args[0].double()
        if name not in BLIND:
            args, kwargs = _mapped((args, kwargs), partial(_doubled, whole_too=name == "linear"))
        inputs: list[Node] = []

        def recorded(value: Any) -> Any:
            if id(value) in self.nodes:
                inputs.append(self.nodes[id(value)])
                return inputs[-1]
            return value

        marked_args, marked_kwargs = _mapped((args, kwargs), recorded)
        if not inputs or name in BLIND:
            return func(*args, **kwargs)
        if name.endswith("_") and not name.startswith("__") and isinstance(marked_args[0], torch.Tensor):
            marked_args = (marked_args[0].clone(), *marked_args[1:])  # a constant that is about to be overwritten
        result = func(*args, **kwargs)
        several = isinstance(result, tuple | list)
        for item, tensor in enumerate(result if several else [result]):
            if not isinstance(tensor, torch.Tensor):
                raise unsupported(name)
            output = self.nodes[id(tensor)] = Node(len(self.calls) + 1, tuple(tensor.shape))
            self._alive.append(tensor)
            known = name.strip("_") if tensor.dtype == torch.float64 else f"{name} (to {tensor.dtype})"
            self.calls.append(
                Call(known, func, marked_args, marked_kwargs, tuple(inputs), output, item if several else None)
            )
        return result

    def calls_behind(self, output: torch.Tensor) -> list[Call]:
        """The calls that `output` depends on, in order. A VAE's variance branch, say, drops out."""
        needed, calls = {self.nodes.get(id(output))}, []
        for call in reversed(self.calls):
            if call.output in needed:
                needed.update(call.inputs)
                calls.append(call)
        return calls[::-1]


def unsupported(operation: str) -> InputError:
    return InputError(
        f"The network uses {operation}, which the selective test cannot follow exactly. It must be "
        "piecewise linear in the image, with no sampling, and no branching on or logging of the image's values."
    )


def _by_position(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The rules look for an operation's operands among its positional arguments."""
    args, kwargs = tuple(args), dict(kwargs)
    for position, name in [(0, "input"), (1, "other"), (1, "mat2")]:
        if len(args) == position and name in kwargs:
            args += (kwargs.pop(name),)
    return args, kwargs


def _doubled(value: Any, whole_too: bool) -> Any:
    if isinstance(value, torch.Tensor) and (
        value.dtype == torch.float32 or (whole_too and not value.is_floating_point())
    ):
        return value.double()
    return torch.float64 if value is torch.float32 else value


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if type(value) in (tuple, list):
        return type(value)(_mapped(item, change) for item in value)
    if type(value) is dict:
        return {key: _mapped(item, change) for key, item in value.items()}
    return change(value)
