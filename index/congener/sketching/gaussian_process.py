"""The Tanimoto kernel for scikit-learn's Gaussian processes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from congener.errors import InvalidInputError
from congener.sketching.pairwise import tanimoto_matrix

try:
    from sklearn.gaussian_process.kernels import Kernel
except ImportError as error:
    raise ImportError(
        "TanimotoKernel needs scikit-learn: pip install 'congener[sklearn]'"
    ) from error


class TanimotoKernel(Kernel):  # type: ignore[misc]
    """x·y / (x·x + y·y - x·y) on sketches or bit vectors, which is positive semidefinite.

    It has no hyperparameter: multiply it by a `ConstantKernel`, and add a `WhiteKernel`.
    """

    def __init__(self) -> None:
        """Take no parameter. scikit-learn reads a kernel's parameters from this signature."""

    def __call__(
        self,
        X: ArrayLike,  # noqa: N803
        Y: ArrayLike | None = None,  # noqa: N803
        eval_gradient: bool = False,
    ) -> Any:
        """Return the (len(X), len(Y)) matrix, and with `eval_gradient` its empty gradient."""
        if eval_gradient and Y is not None:
            raise InvalidInputError("eval_gradient requires Y=None")
        # A Cholesky factorization needs more precision than float32 has.
        left, right = (None if side is None else np.asanyarray(side, np.float64) for side in (X, Y))
        assert left is not None
        scores = tanimoto_matrix(left, right)
        return (scores, np.empty((*scores.shape, 0))) if eval_gradient else scores

    def diag(self, X: ArrayLike) -> NDArray[np.float64]:  # noqa: N803
        """Return the diagonal of `self(X)`: 1, or 0 for a row of zeros."""
        return np.asarray(np.any(np.asarray(X), axis=1), np.float64)

    def is_stationary(self) -> bool:
        """Return False, since the kernel is not a function of x - y."""
        return False

    def __repr__(self) -> str:
        return "TanimotoKernel()"
