"""A splitter that uses all rows for both training and testing."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from skcq._typing import Data, IntArray, RandomStateLike
from skcq._validation.parameters import check_count


class NoSplit(BaseCrossValidator):
    """A splitter whose train and test sets are both all rows.

    An internal criterion evaluates the partition of the clustered rows, so it needs no
    held-out rows.

    Parameters
    ----------
    n_shuffles : int, default=0
        If positive, yield this many permutations of the rows, so that ``std_test_*``
        measures the effect of the row order.
    random_state : int, RandomState instance or None, default=None
        Seeds the permutations.

    Examples
    --------
    >>> from skcq import NoSplit
    >>> list(NoSplit().split(["a", "b", "c"]))
    [(array([0, 1, 2]), array([0, 1, 2]))]
    """

    def __init__(
        self, n_shuffles: int = 0, random_state: RandomStateLike = None
    ) -> None:
        check_count("n_shuffles", n_shuffles, minimum=0)
        self.n_shuffles = n_shuffles
        self.random_state = random_state

    @property
    def shuffle(self) -> bool:
        """Whether the rows are permuted. scikit-learn's halving searches read this."""
        return self.n_shuffles > 0

    def split(
        self, X: Data, y: Data = None, groups: Data = None
    ) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the indices of all rows, as both train and test set.

        Parameters
        ----------
        X : array-like of length n_samples
            The rows.
        y, groups : None
            Ignored.

        Yields
        ------
        train, test : ndarray of shape (n_samples,)
            The same indices in the same order.
        """
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)  # type: ignore[arg-type]
        rng = check_random_state(self.random_state)
        for _ in range(self.get_n_splits()):
            order = rng.permutation(n_rows) if self.n_shuffles else np.arange(n_rows)
            yield order, order

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        """Return the number of splits.

        Parameters
        ----------
        X, y, groups : None
            Ignored.

        Returns
        -------
        int
            `n_shuffles`, or 1 without shuffles.
        """
        return max(self.n_shuffles, 1)
