"""A probe on a learned, softmax-weighted sum of layers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.preprocessing import StandardScaler

MAX_ITERATIONS = 2000


@dataclass(frozen=True)
class Mixture:
    weights: list[float]  # by layer; they add up to 1
    predictions: NDArray[np.intp]
    converged: bool


def fit_mixture(
    layers: Iterable[NDArray], classes: NDArray, fit: NDArray, held: NDArray, c: float
) -> Mixture:
    """Fit the layers' weights and a logistic regression together, and predict the `held` rows.

    Each layer is standardised on the `fit` rows. Layers of one width are added, and each width
    keeps coordinates of its own, since those of two widths have nothing in common. The penalty is
    the probe's, so a mixture of one layer is that layer's probe.
    """
    fitted, others = [], []
    for vectors in layers:
        scaler = StandardScaler().fit(vectors[fit].astype(np.float64))
        for rows, kept in ((fit, fitted), (held, others)):
            kept.append(((vectors[rows] - scaler.mean_) / scaler.scale_).astype(np.float32))
    kinds, truth = np.unique(classes[fit], return_inverse=True)
    model = _Model([x.shape[1] for x in fitted], len(kinds), c)
    found = minimize(
        model.loss,
        np.zeros(model.size),
        args=(fitted, truth),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": MAX_ITERATIONS, "ftol": 1e-8, "gtol": 1e-5},
    )
    weights, matrix, bias = model.unpack(found.x)
    predictions = kinds[(model.mix(others, weights) @ matrix + bias).argmax(axis=1)]
    return Mixture(weights.tolist(), predictions, found.status != 1)  # 1 is the iteration limit


class _Model:
    def __init__(self, widths: list[int], classes: int, c: float) -> None:
        distinct = list(dict.fromkeys(widths))
        starts = dict(zip(distinct, np.cumsum([0, *distinct]), strict=False))
        self.places = [slice(starts[width], starts[width] + width) for width in widths]
        self.shape = sum(distinct), classes
        self.size = len(widths) + (sum(distinct) + 1) * classes
        # scikit-learn fits two classes with one vector, the difference of these two.
        self.penalty = (2 if classes == 2 else 1) / c

    def unpack(self, parameters: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        logits, matrix, bias = np.split(parameters, [len(self.places), -self.shape[1]])
        return softmax(logits), matrix.reshape(self.shape), bias

    def mix(self, layers: list[NDArray], weights: NDArray) -> NDArray[np.float64]:
        mixed = np.zeros((len(layers[0]), self.shape[0]), np.float32)
        for x, place, weight in zip(layers, self.places, weights.astype(np.float32), strict=True):
            mixed[:, place] += weight * x
        return mixed.astype(np.float64)

    def loss(
        self, parameters: NDArray, layers: list[NDArray], truth: NDArray
    ) -> tuple[float, NDArray]:
        """Return the penalised cross-entropy per clip, and its gradient."""
        weights, matrix, bias = self.unpack(parameters)
        mixed, right = self.mix(layers, weights), (np.arange(len(truth)), truth)
        logs = log_softmax(mixed @ matrix + bias, axis=1)
        loss = self.penalty * (matrix**2).sum() / 2 - logs[right].sum()
        errors = np.exp(logs)
        errors[right] -= 1
        back = (errors @ matrix.T).astype(np.float32)
        by_weight = np.array(
            [
                np.einsum("nd,nd->n", x, back[:, place]).sum(dtype=np.float64)
                for x, place in zip(layers, self.places, strict=True)
            ]
        )
        by_logit = weights * (by_weight - weights @ by_weight)
        by_matrix = mixed.T @ errors + self.penalty * matrix
        gradient = np.concatenate([by_logit, by_matrix.ravel(), errors.sum(axis=0)])
        return loss / len(truth), gradient / len(truth)
