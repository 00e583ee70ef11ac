"""scikit-learn's logistic regression, solved in fewer and cheaper steps for a large corpus.

A layer's dimensions are strongly correlated, so plain L-BFGS needs hundreds of steps. Here it works
in coordinates that undo the correlation, and the two products of a step are in float32.
"""

from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from atlas.analyses.large import Vectors, block_of, gram, mapped, summed

# With fewer clips, scikit-learn's own solver is quick. It stops a little short of the minimum,
# which can change a prediction or two, and on a small test set that would show.
MANY_CLIPS = 1000
WIDEST_LAYER = 1920  # of wav2vec2. Joined layers are wider, and that solver is slow on them.
CURVATURE = 0.05  # of the loss along a logit, roughly; it changes the speed and not the minimum
TOLERANCE = 1e-4  # of the gradient, in the new coordinates
DAMPING = 1e-3  # of a variance, so that rounding cannot make the covariance indefinite
JITTER = 1e-6  # of a vector's squared length, for the same reason


def _with_intercept(x: NDArray) -> NDArray[np.float32]:
    features = np.empty((len(x), x.shape[1] + 1), np.float32)
    features[:, :-1], features[:, -1] = x, 1
    return features


def is_small(x: Vectors) -> bool:
    """Tell whether scikit-learn's own solver fits these."""
    return len(x) < MANY_CLIPS and x.shape[1] <= WIDEST_LAYER


class Coordinates:
    """What the solver needs of the vectors, whatever their labels."""

    def __init__(self, x: Vectors, c: float) -> None:
        count, width = x.shape
        self.wide: tuple[NDArray, NDArray] | None = None
        if width > count:
            # The best weights are a sum of the clips' vectors. So a square matrix with the same
            # products between its rows gives the same fit, and stands in for them.
            x = block_of(x).astype(np.float64, copy=False)
            products = gram(x.T)
            products[np.diag_indices(count)] += JITTER * width
            self.wide = x, (root := cholesky(products, lower=True))
            x, width = root, count
        self.features = mapped(_with_intercept, x)
        self.penalty = np.append(np.full(width, 1 / (c * count)), 0)
        hessian = CURVATURE / count * gram(self.features)
        hessian = hessian + np.diag(self.penalty + CURVATURE * DAMPING)
        self.basis = solve_triangular(cholesky(hessian), np.eye(width + 1))

    def coefficients(self, weights: NDArray) -> NDArray:
        """Return (classes, width) weights of the vectors, from those of `features`."""
        if not self.wide:
            return weights[:-1].T
        x, root = self.wide
        return solve_triangular(root.T, weights[:-1]).T @ x


class Logistic(LogisticRegression):
    """Of the settings, only `C` and `max_iter` are honoured."""

    def fit(self, x: Vectors, y: NDArray, shared: Coordinates | None = None) -> Self:
        """x: (clips, width), standardised. shared: its coordinates, if several fits use them."""
        if is_small(x):
            self.converged_ = bool(super().fit(block_of(x), y).n_iter_.max() < self.max_iter)
            return self
        self.classes_, classes = np.unique(y, return_inverse=True)
        (count, width), kinds = x.shape, len(self.classes_)
        free = 1 if kinds == 2 else kinds  # of two classes, the first has no weights
        shared = shared or Coordinates(x, self.C)
        penalty, basis = shared.penalty, shared.basis

        def fitted(weights: NDArray, features: NDArray, truth: NDArray) -> tuple[float, NDArray]:
            """Return these clips' total loss, and its gradient."""
            logits, own = np.zeros((len(truth), kinds), order="F"), (np.arange(len(truth)), truth)
            logits[:, -free:] = features @ weights
            logits -= logits.max(axis=1, keepdims=True)
            errors = np.exp(logits)
            total = errors.sum(axis=1)
            errors /= total[:, None]
            errors[own] -= 1
            gradient = (errors[:, -free:].T.astype(np.float32) @ features).T
            return np.sum(np.log(total) - logits[own]), gradient

        def objective(flat: NDArray) -> tuple[float, NDArray]:
            weights = basis @ flat.reshape(-1, free)
            at_weights = partial(fitted, weights.astype(np.float32))
            loss, gradient = summed(at_weights, shared.features, classes)
            gradient = gradient / count + penalty[:, None] * weights
            return loss / count + (penalty @ weights**2).sum() / 2, (basis.T @ gradient).ravel()

        options = {"maxiter": self.max_iter, "gtol": TOLERANCE, "ftol": 0}
        start = np.zeros(len(basis) * free)
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        weights = basis @ found.x.reshape(-1, free)
        self.coef_, self.intercept_ = shared.coefficients(weights), weights[-1]
        self.n_features_in_, self.n_iter_ = width, np.array([found.nit])
        # Rounding can end the search before its limit, and that counts only close to the minimum.
        near = abs(found.jac).max() <= 10 * TOLERANCE
        self.converged_ = bool(near and found.nit < self.max_iter)
        return self
