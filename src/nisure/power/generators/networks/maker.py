"""The generator network's interface."""

import numpy as np
import torch
from torch import Tensor, nn

from nisure.runtime.chunks import library_threads


class Maker(nn.Module):
    """`forward(noise, conditions)` gives codes in the layout that the critic takes."""

    def packed(self, codes: Tensor) -> Tensor:
        """Codes in that layout."""
        return codes

    def unpacked(self, packed: Tensor) -> Tensor:
        return packed

    @torch.inference_mode()
    def codes(self, noise: np.ndarray, condition: np.ndarray) -> np.ndarray:
        """A code for each row of noise, all under one condition."""
        device = next(self.parameters()).device
        conditions = torch.tensor(condition, device=device).expand(len(noise), -1)
        with library_threads(1):  # so that the number of cores changes nothing
            return self.unpacked(self(torch.tensor(noise, device=device), conditions)).cpu().numpy()
