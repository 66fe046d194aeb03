"""A network with one hidden tanh unit, trained for 50 full-batch steps with Nesterov momentum.

It equals scikit-learn's `MLPClassifier((1,), activation="tanh", solver="sgd", learning_rate_init=0.1, alpha=0,
max_iter=50)` on full batches, from the same starting weights. Gradient steps keep the input weights at
their start plus a combination of the training samples, so only that combination's coefficients are trained.
"""

import numpy as np

from nisure.decoding.classifiers.base import Problem, Solver
from nisure.decoding.classifiers.losses import ONE, TWO, ZERO, exp
from nisure.decoding.classifiers.row_space import compress, thin
from nisure.decoding.folds import Fold
from nisure.runtime.chunks import chunks
from nisure.runtime.jit import kernel

N_EPOCHS, LEARNING_RATE, MOMENTUM = 50, 0.1, np.float32(0.9)
TILE_FITS = 192


class Network(Solver):
    symmetric = False  # its start is not
    batch = 2048

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        inputs = np.c_[problem.samples, np.ones(len(problem.samples))]
        n_outputs = 1 if self.n_classes == 2 else self.n_classes
        rng = np.random.RandomState(problem.instance)  # scikit-learn's draws, for random_state=instance
        self.start = (inputs @ rng.uniform(-1, 1, inputs.shape[1]) * np.sqrt(6 / inputs.shape[1])).astype(np.float32)
        self.output_start = (rng.uniform(-1, 1, (2, n_outputs)) * np.sqrt(6 / (1 + n_outputs))).astype(np.float32)
        self.features = compress(inputs)

    def decide(self, fold: Fold, labels: np.ndarray) -> np.ndarray:
        factors = thin(self.features[fold.train.rows], self.features[fold.rows].T)
        labels = np.ascontiguousarray(fold.train.by_sample(labels))
        logits = np.concatenate(
            [self._train(labels[tile], factors, self.start[fold.rows]) for tile in chunks(len(labels), TILE_FITS)]
        )
        return -logits[:, :, 0] if self.n_classes == 2 else logits  # a single output stands for the first class

    def _train(self, labels: np.ndarray, factors: list[np.ndarray], start: np.ndarray) -> np.ndarray:
        coefficients, velocities = np.zeros((2, *labels.shape), np.float32)
        output = np.tile(self.output_start, (len(labels), 1, 1))
        output_velocities, moved = np.zeros_like(output), np.zeros((len(labels), len(start)), np.float32)
        for _ in range(N_EPOCHS):
            _descend(moved, start, labels, coefficients, velocities, output, output_velocities)
            np.matmul(coefficients @ factors[0] if len(factors) == 2 else coefficients, factors[-1], out=moved)
        hidden = np.tanh((moved + start)[:, labels.shape[1] :, None])
        return hidden * output[:, None, 0] + output[:, None, 1]


@kernel
def _descend(
    moved: np.ndarray, start: np.ndarray, labels: np.ndarray,
    coefficients: np.ndarray, velocities: np.ndarray, output: np.ndarray, output_velocities: np.ndarray,
) -> None:  # fmt: skip
    """One step on the mean cross-entropy of softmax(v tanh(a) + b), where `output` holds v and b."""
    n, n_outputs = labels.shape[1], output.shape[2]
    rate = np.float32(-LEARNING_RATE / n)
    hidden, total, back = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    odds = np.empty((n_outputs, n), np.float32)
    for fit in range(len(labels)):
        for i in range(n):
            hidden[i] = ONE - TWO / (ONE + exp(TWO * (moved[fit, i] + start[i])))
        total[:], back[:] = ONE if n_outputs == 1 else ZERO, ZERO  # a single output competes with a logit of 0
        for k in range(n_outputs):
            weight, bias = output[fit, 0, k], output[fit, 1, k]
            for i in range(n):
                odds[k, i] = exp(weight * hidden[i] + bias)
                total[i] += odds[k, i]
        for k in range(n_outputs):
            weight, weight_step, bias_step = output[fit, 0, k], ZERO, ZERO
            for i in range(n):
                step = rate * (odds[k, i] / total[i] - (ONE if labels[fit, i] == k else ZERO))
                back[i] += weight * step
                weight_step += step * hidden[i]
                bias_step += step
            for part, step in enumerate((weight_step, bias_step)):
                output_velocities[fit, part, k] = MOMENTUM * output_velocities[fit, part, k] + step
                output[fit, part, k] += MOMENTUM * output_velocities[fit, part, k] + step
        for i in range(n):
            step = back[i] * (ONE - hidden[i] * hidden[i])
            velocity = MOMENTUM * velocities[fit, i] + step
            velocities[fit, i] = velocity
            coefficients[fit, i] += MOMENTUM * velocity + step
