"""The selective test for any piecewise-linear network."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nisure.anomaly.selective.inference import Selection, infer
from nisure.anomaly.selective.result import SelectiveTest
from nisure.inputs.grids import Grid
from nisure.inputs.masks import read_mask
from nisure.runtime.chunks import Runner, library_threads
from nisure.runtime.device import choose_device
from nisure.runtime.errors import InputError, check_between, require_extra
from nisure.stats.truncated_normal import pvalue_from_log


def selective_test(
    network: Any,
    image: Any,
    *,
    threshold: float,
    covariance: Any,
    condition: Any = None,
    roi: Any = None,
    rtol: float = 1e-3,
    local: bool = False,
    z_max: float | None = None,
    n_jobs: int | None = None,
    device: str = "auto",
) -> SelectiveTest:
    """Test the anomaly mask that a network finds in an image, allowing for its choice from that image.

    The mask holds the pixels where ``|image - network(image)| > threshold``. The null hypothesis is that
    the mean signal in the mask equals that in the rest of the region, under Gaussian noise.

    Parameters
    ----------
    network : torch.nn.Module
        Piecewise linear in the image. A copy is called in evaluation mode and double precision, with
        batch and channel axes added. If it returns several tensors, the first is the reconstruction.
    image : array
        2-D or 3-D.
    threshold : float
    covariance : float, array or scipy.sparse.linalg.LinearOperator
        Of the noise: a variance, an image of variances, or a matrix over the pixels in C order.
    condition : array, optional
        The network's second argument; a batch axis is added.
    roi : array of bool, optional
        The pixels to search. By default, all.
    rtol : float
        The search stops when what it has not explored could move a p-value by at most this share.
    local : bool
        Condition on the observed interval alone. This is also exact, and quicker.
    z_max : float, optional
        Search all of ``[-z_max, z_max]``, whatever `rtol` is.
    n_jobs : int, optional
        Threads for the network. One is fastest for small images.
    device : {"auto", "cpu", "cuda"}

    Examples
    --------
    >>> import numpy as np, torch, nisure
    >>> blur = torch.nn.AvgPool2d(3, stride=1, padding=1)
    >>> image = np.random.default_rng(0).normal(size=(16, 16))
    >>> image[4, 4] += 12
    >>> test = nisure.selective_test(blur, image, threshold=4, covariance=1.0)
    >>> int(test.mask.sum()), test.pvalue < 1e-10
    (1, True)
    """
    require_extra("torch", "selective_test")
    import torch

    from nisure.anomaly.selective.envelope import NetworkEnvelope

    if not isinstance(network, torch.nn.Module):
        raise InputError(f"network is a {type(network).__name__}. Give a torch.nn.Module.")
    threshold = check_between("threshold", float(_finite("threshold", threshold)), 1e-300, 1e300)
    rtol = check_between("rtol", rtol, 0, 1)
    image = _finite("image", image)
    if image.ndim not in (2, 3):
        raise InputError(f"image has shape {image.shape}. Give it in 2-D or 3-D, without batch or channel axes.")
    region = read_mask(roi, Grid.of_array(image.shape), []).reshape(image.shape)
    times_covariance = _covariance_product(covariance, image.shape)
    condition = None if condition is None else _finite("condition", condition)

    with library_threads(Runner.of(0, n_jobs, False).n_workers):
        envelope = NetworkEnvelope(network, image, condition, choose_device(device))
        selection = Selection(envelope, threshold, region)
        mask = selection.mask(image)
        if mask.sum() == region.sum():
            raise InputError("Every pixel passes the threshold, so none is left to compare with. Raise the threshold.")
        inference = infer(image, mask, selection, times_covariance, rtol=rtol, local=local, z_max=z_max)
        reconstruction = envelope(np.array([image, image]))[0]
    return SelectiveTest(
        pvalue=pvalue_from_log(inference.log_selective),
        log_pvalue=inference.log_selective,
        pvalue_equal_tail=pvalue_from_log(inference.log_equal_tail),
        naive_pvalue=pvalue_from_log(inference.log_naive),
        bonferroni_pvalue=pvalue_from_log(inference.log_bonferroni),
        statistic=inference.statistic,
        z=inference.z,
        intervals=inference.intervals,
        mask=mask,
        image=image,
        reconstruction=reconstruction,
        notes=(),
        seed=None,
        settings={"threshold": threshold, "rtol": rtol, "local": local, "z_max": z_max},
    )


def _finite(name: str, values: Any) -> np.ndarray:
    try:
        array = np.array(values.detach().cpu().numpy() if hasattr(values, "detach") else values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not an array of numbers.") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values. Replace them.")
    return array


def _covariance_product(covariance: Any, shape: tuple[int, ...]) -> Callable[[np.ndarray], np.ndarray]:
    """The test needs only one product with the covariance, so no dense matrix is ever formed."""
    size = int(np.prod(shape))
    if not hasattr(covariance, "matvec") and not hasattr(covariance, "tocsr"):
        covariance = _finite("covariance", covariance)
        if covariance.shape in ((), shape, (size,)):
            if (covariance < 0).any():
                raise InputError("covariance holds a negative variance.")
            return lambda weights: weights * covariance.reshape(shape if covariance.ndim else ())
    if covariance.shape != (size, size):
        raise InputError(
            f"covariance has shape {covariance.shape}. Give one variance, an image of shape {shape}, "
            f"or a matrix of shape {(size, size)}."
        )
    return lambda weights: np.asarray(covariance @ weights.ravel()).reshape(shape)
