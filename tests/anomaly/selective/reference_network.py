"""The small CVAE behind the stored cases, whose answers come from a grid search with 400-digit tails."""

import json
from functools import reduce
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


class ReferenceNetwork(torch.nn.Module):
    def __init__(self, case):
        super().__init__()
        self.skip, self.n_axes = bool(case["skip"]), case["image"].ndim
        names = [name for name in case if name.endswith(("_weight", "_bias"))]
        self.weights = torch.nn.ParameterDict({name: torch.tensor(case[name]) for name in names})

    def layer(self, name, values):
        weight = self.weights[f"{name}_weight"]
        if weight.ndim == 2:
            return functional.linear(values, weight, self.weights[f"{name}_bias"])
        return getattr(functional, f"conv{self.n_axes}d")(values, weight, self.weights[f"{name}_bias"], padding=1)

    def forward(self, image, condition):
        pool = getattr(functional, f"max_pool{self.n_axes}d")
        hidden, skips = image, []
        for name in ("e1", "e2", "e3"):
            skips.append(self.layer(name, hidden).relu())
            hidden = pool(skips[-1], 2)
        latent = self.layer("mu", torch.cat([hidden.flatten(1), condition], 1))
        hidden = self.layer("fc", torch.cat([latent, condition], 1)).reshape(hidden.shape)
        for name in ("d3", "d2", "d1"):
            hidden = functional.interpolate(hidden.relu(), scale_factor=2)
            hidden = self.layer(name, torch.cat([hidden, skips.pop()], 1) if self.skip else hidden)
        return hidden


def load_case(name):
    """The network, the image, and the options of `selective_test`."""
    case = dict(np.load(CASES / f"{name}.npz"))
    options = {
        "threshold": float(case["threshold"]),
        "covariance": reduce(np.kron, [case["cov_axis"]] * case["image"].ndim),
        "condition": case["cond"],
        "roi": case["roi"],
    }
    return ReferenceNetwork(case), case["image"], options
