"""From maps to residuals: the z-map, less the network's reconstruction of it if there is a network."""

from dataclasses import dataclass, replace

import numpy as np

from nisure.anomaly.detectors.zmap import ZMap, floored_sd
from nisure.anomaly.selective.inference import Envelope
from nisure.inputs.support import Support
from nisure.runtime.chunks import Runner
from nisure.runtime.device import choose_device
from nisure.runtime.errors import require_extra

DETECTORS = {"cvae": "a conditional variational autoencoder on z-maps", "zmap": "z-maps"}


@dataclass(frozen=True)
class Residuals:
    """Rows over the support. `zmaps` times `scales` is each smoothed map less its healthy mean."""

    zmaps: np.ndarray
    scales: np.ndarray
    explained: np.ndarray  # the part of each z-map that the network reconstructs
    standardised: np.ndarray


@dataclass(frozen=True, eq=False)
class Detector:
    support: Support
    zmap: ZMap
    weights: dict[str, np.ndarray]  # the network's; none for the plain z-map
    residual_sd: np.ndarray

    @classmethod
    def fit(
        cls, name: str, maps: np.ndarray, design: np.ndarray, support: Support, runner: Runner, device: str
    ) -> "Detector":
        plain = cls(support, ZMap.fit(maps, design, support), {}, np.ones(maps.shape[1], np.float32))
        if name == "zmap":
            return plain
        from nisure.anomaly.detectors import cvae

        zmaps = plain.residuals(maps, design, runner, device).zmaps
        weights = cvae.train(zmaps, design[:, 1:], support, runner, choose_device(device))
        explained = cvae.reconstruct(weights, zmaps, design[:, 1:], support, runner, choose_device(device))
        # The network explains some pixels better than others; without this the rest would swamp them.
        return replace(plain, weights=weights, residual_sd=floored_sd(zmaps - explained, len(zmaps)))

    def residuals(self, maps: np.ndarray, design: np.ndarray, runner: Runner, device: str) -> Residuals:
        scales = self.zmap.scales(design)
        zmaps = self.zmap.deviations(maps, design, self.support) / scales
        if not self.weights:
            return Residuals(zmaps, scales, np.broadcast_to(np.float32(0), zmaps.shape), zmaps)
        require_extra("torch", "This model's CVAE")
        from nisure.anomaly.detectors import cvae

        explained = cvae.reconstruct(self.weights, zmaps, design[:, 1:], self.support, runner, choose_device(device))
        return Residuals(zmaps, scales, explained, (zmaps - explained) / self.residual_sd)

    def envelope(self, zmap: np.ndarray, design_row: np.ndarray, device: str) -> Envelope:
        """Lines around the reconstruction of z-maps, for one person's covariates."""
        if not self.weights:
            return lambda ends: np.zeros((4, *zmap.shape))
        from nisure.anomaly.detectors import cvae
        from nisure.anomaly.selective.envelope import NetworkEnvelope

        return NetworkEnvelope(cvae.restore(self.weights, self.support), zmap, design_row[1:], choose_device(device))
