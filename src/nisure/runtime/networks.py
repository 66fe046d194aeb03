"""PyTorch modules and optimisers as named arrays, for stored models and for checkpoints."""

from collections.abc import Mapping

import numpy as np
import torch

Part = torch.nn.Module | torch.optim.Optimizer


def to_arrays(parts: Mapping[str, Part]) -> dict[str, np.ndarray]:
    """A copy of each part's state, under ``PART.NAME``. An optimiser's settings are its maker's to restore."""
    tensors: dict[str, torch.Tensor] = {}
    for prefix, part in parts.items():
        state = part.state_dict()
        if isinstance(part, torch.optim.Optimizer):
            state = {f"{at}.{name}": each for at, own in state["state"].items() for name, each in own.items()}
        tensors |= {f"{prefix}.{name}": each for name, each in state.items()}
    return {name: np.array(each.cpu().numpy(), order="C") for name, each in tensors.items()}


def from_arrays(parts: Mapping[str, Part], arrays: Mapping[str, np.ndarray]) -> None:
    """Put back into each part what `to_arrays` took from it."""
    for prefix, part in parts.items():
        own = {
            name.partition(".")[2]: torch.tensor(each) for name, each in arrays.items() if name.startswith(f"{prefix}.")
        }
        if isinstance(part, torch.nn.Module):
            part.load_state_dict(own)
            continue
        parameters = [each for group in part.param_groups for each in group["params"]]
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, values in own.items():
            at, name = key.split(".")
            like = parameters[int(at)]
            # Fused optimisers pair a moment with its parameter by their order in memory.
            laid_out = torch.empty_like(like).copy_(values) if values.shape == like.shape else values
            state.setdefault(int(at), {})[name] = laid_out
        part.load_state_dict({"state": state, "param_groups": part.state_dict()["param_groups"]})
