"""Fitting to 140 IXI scans and testing 40, against the script that a researcher would write. One thread each.

The plain z-map regresses each voxel on age, smooths, labels regions and ranks their masses. It has one sd for all
ages and a fixed threshold, and checks nothing. The plain CVAE has the same channels, with pooling and upsampling,
and trains for as many steps as nisure's did.
"""

import time

import nibabel
import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from threadpoolctl import threadpool_limits

import nisure
from benchmarks.measure import peak_mb
from validation.anomaly_scores import AFFINE, image, reduced
from validation.datasets import IXI
from validation.rates import show

N_TRAINING, N_FITTED, N_TIMED_STEPS = 101, 140, 10


class PlainZMap:
    def __init__(self, maps, ages, sigma):
        self.sigma, design = sigma, np.c_[np.ones(N_TRAINING), ages[:N_TRAINING]]
        self.coefficients = (np.linalg.pinv(design) @ maps[:N_TRAINING].reshape(N_TRAINING, -1)).astype(np.float32)
        sd = self.deviations(maps[:N_TRAINING], ages[:N_TRAINING]).std(axis=0)
        self.sd = np.hypot(sd, 0.3 * np.median(sd[sd > 0]))
        self.healthy = self.masses(maps[N_TRAINING:], ages[N_TRAINING:])

    def deviations(self, maps, ages):
        expected = np.c_[np.ones(len(ages)), ages].astype(np.float32) @ self.coefficients
        return ndimage.gaussian_filter(maps - expected.reshape(maps.shape), self.sigma, axes=range(1, maps.ndim))

    def masses(self, maps, ages):
        def largest(z):
            return np.bincount(ndimage.label(z > 4)[0][z > 4], z[z > 4] - 4).max(initial=0)

        return np.array([max(largest(z), largest(-z)) for z in self.deviations(maps, ages) / self.sd])

    def detect(self, maps, ages):
        return (1 + (self.healthy >= self.masses(maps, ages)[:, None]).sum(axis=1)) / (1 + len(self.healthy))


def plain_step_seconds(shape):
    """One Adam step of an autoencoder with the same channels and latent size."""
    nn, core = torch.nn, [length // 8 for length in shape]
    convolution, pool, batch = (nn.Conv2d, nn.MaxPool2d, 16) if len(shape) == 2 else (nn.Conv3d, nn.MaxPool3d, 8)
    down = [
        layer for a, b in ((1, 8), (8, 16), (16, 32)) for layer in (convolution(a, b, 3, padding=1), pool(2), nn.ReLU())
    ]
    up = [
        layer
        for a, b in ((32, 16), (16, 8), (8, 1))
        for layer in (nn.ReLU(), nn.Upsample(scale_factor=2), convolution(a, b, 3, padding=1))
    ]
    width = 32 * int(np.prod(core))
    network = nn.Sequential(
        *down, nn.Flatten(), nn.Linear(width, 10), nn.Linear(10, width), nn.Unflatten(1, (32, *core)), *up
    )
    network.to(memory_format=torch.channels_last if len(shape) == 2 else torch.channels_last_3d)
    optimiser, images = torch.optim.Adam(network.parameters(), fused=True), torch.randn(batch, 1, *shape)

    def step():
        optimiser.zero_grad()
        (network(images) - images).square().sum().backward()
        optimiser.step()

    return min(timed(step)[1] for _ in range(N_TIMED_STEPS))


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def row(name, images, ages, detector):
    maps, sigma = np.moveaxis(np.asarray(images.dataobj), -1, 0).squeeze(), 2 / images.affine[0, 0]
    fitted, tested = images.slicer[..., :N_FITTED], images.slicer[..., N_FITTED:]

    def fit():
        return nisure.fit_normative(fitted, {"age": ages[:N_FITTED]}, detector=detector, rng=0)

    model, fitting = timed(fit)
    testing = timed(lambda: model.detect(tested, {"age": ages[N_FITTED:]}, selective=False))[1]
    plain, plain_fitting = timed(lambda: PlainZMap(maps[:N_FITTED], ages[:N_FITTED], sigma))
    plain_testing = timed(lambda: plain.detect(maps[N_FITTED:], ages[N_FITTED:]))[1]
    if detector == "cvae":
        plain_fitting += plain_step_seconds(maps.shape[1:]) * model.fitted.weights["steps"][-1]
    is_plain = detector == "zmap"
    return {
        "maps": name,
        "detector": detector,
        "fit, s": f"{fitting:.2f}",
        "plain fit, s": f"{plain_fitting:.2f}",
        "detect, ms a person": f"{1000 * testing / 40:.1f}",
        "plain detect": f"{1000 * plain_testing / 40:.1f}" * is_plain,
        "fit, MB": peak_mb(fit) if is_plain else "",
        "plain fit, MB": peak_mb(lambda: PlainZMap(maps[:N_FITTED], ages[:N_FITTED], sigma)) if is_plain else "",
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    people = pd.read_csv(IXI / "participants.tsv", sep="\t")[:180]
    scans = np.array([nibabel.load(IXI / path).get_fdata(dtype="f4") for path in people.image])
    slices, coarse = (image(np.array([reduced(scan, view) for scan in scans]), view) for view in ("slice", "volume"))
    cases = [
        *(("80 x 80", slices, detector) for detector in ("zmap", "cvae")),
        *(("40 x 48 x 40", coarse, detector) for detector in ("zmap", "cvae")),
        ("80 x 96 x 80", nibabel.Nifti1Image(np.moveaxis(scans, 0, -1), AFFINE), "zmap"),
    ]
    with threadpool_limits(1):
        nisure.fit_normative(slices, epochs=1).detect(slices, selective=False)  # imports and compilation
        show([row(name, images, people.age.to_numpy(), detector) for name, images, detector in cases])
