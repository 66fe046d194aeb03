"""The generator network's interface."""

import numpy as np
import torch
from torch import Tensor, nn

from nisure.runtime.workers import library_threads


class Maker(nn.Module):
    """`forward(noise, conditions)` gives codes in the form that the critic takes."""

    def start_from(self, codes: Tensor, conditions: Tensor) -> None:
        """Set the first weights from the data, where there is a better start than chance."""

    def packed(self, codes: Tensor, conditions: Tensor) -> Tensor:
        """Codes in that form."""
        return codes

    def unpacked(self, packed: Tensor, conditions: Tensor) -> Tensor:
        return packed

    @torch.inference_mode()
    def codes(self, noise: np.ndarray, condition: np.ndarray) -> np.ndarray:
        """A code for each row of noise, all under one condition."""
        device = next(self.parameters()).device
        conditions = torch.tensor(condition, device=device).expand(len(noise), -1)
        with library_threads(1):  # so that the number of cores changes nothing
            return self.unpacked(self(torch.tensor(noise, device=device), conditions), conditions).cpu().numpy()
