"""Ridge regression, whose penalty is chosen by leaving out each group of clips in turn."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from atlas.analyses.few_labels import principal_axes
from atlas.analyses.large import Vectors, block_of, joined, mapped, mean_row, standardised, summed

PENALTIES = np.logspace(-2, 7, 19)


class GroupRidge(BaseEstimator):
    """With a clip in each group, or with one group, this is scikit-learn's `RidgeCV`."""

    def fit(self, x: Vectors, y: NDArray, units: NDArray) -> Self:
        """x: (clips, width). y and units: (clips,)."""
        centre, mean = mean_row(x), y.mean()
        x = mapped(lambda block: block - centre, x)
        variances, axes = principal_axes(x)
        errors = held_out_errors(variances, axes, y - mean, units) if len(y) > 1 else [0]
        self.alpha_ = float(PENALTIES[np.argmin(errors)])
        along = summed(_crossed, axes, y - mean) / (variances + self.alpha_)
        self.coef_ = summed(_crossed, x, joined(lambda block: block @ along, axes))
        self.intercept_ = float(mean - centre @ self.coef_)
        return self

    def predict(self, x: NDArray) -> NDArray[np.float64]:
        return x @ self.coef_ + self.intercept_


def _crossed(x: NDArray, y: NDArray) -> NDArray:
    return x.T @ y


def held_out_errors(variances: NDArray, axes: Vectors, y: NDArray, units: NDArray) -> NDArray:
    """Return each penalty's squared error, when each group is predicted from all the others.

    No fit is repeated. If H maps y to its fitted values, a group's held-out errors are its
    residuals times the inverse of its block of I - H.
    """
    level = len(y) ** -0.5
    axes = mapped(lambda block: np.c_[block, np.full(len(block), level)], axes)  # the intercept's
    kept = np.c_[variances / (variances + PENALTIES[:, None]), np.ones(len(PENALTIES))]
    fitted, width = kept * summed(_crossed, axes, y), kept.shape[1]

    def of_single_clips(own: NDArray, truth: NDArray) -> NDArray:
        return (((truth - fitted @ own.T) / (1 - kept @ own.T**2)) ** 2).sum(axis=1)

    def of_small_group(own: NDArray, truth: NDArray) -> NDArray:
        blocks = np.eye(len(own)) - np.array([own * shares @ own.T for shares in kept])
        return (np.linalg.solve(blocks, (truth - fitted @ own.T)[..., None]) ** 2).sum(axis=(1, 2))

    def sums(own: NDArray, truth: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        left = truth - fitted @ own.T  # (penalties, clips)
        return own.T @ own, left @ own, (left**2).sum(axis=1)

    def of_large_group(gram: NDArray, along: NDArray, squares: NDArray) -> NDArray:
        """By Woodbury's identity, the errors are the residuals plus a mixture of the axes."""
        blocks = np.eye(width) - gram * kept[:, None]
        mixed = kept * np.linalg.solve(blocks, along[..., None])[..., 0]
        return squares + ((2 * along + mixed @ gram) * mixed).sum(axis=1)

    _, groups, sizes = np.unique(units, return_inverse=True, return_counts=True)
    alone = (sizes[groups] == 1) | (len(sizes) == 1)
    errors = summed(of_single_clips, axes[alone], y[alone])
    for rows in np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1]):
        if alone[rows[0]]:
            continue
        if len(rows) > width:
            errors += of_large_group(*summed(sums, axes[rows], y[rows]))
        else:
            errors += of_small_group(block_of(axes[rows]), y[rows])
    return errors


def fit_ridge(vectors: Vectors, numbers: NDArray, units: NDArray) -> Pipeline:
    scaler, x = standardised(vectors)
    return make_pipeline(scaler, GroupRidge().fit(x, numbers, units))
