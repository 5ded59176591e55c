"""Hot-deck imputation from the nearest of a few stored rows, the donors.

A mean or a median would put all incomplete rows on one hyperplane, where they would
form a cluster. scikit-learn's `KNNImputer` avoids that too, but takes many times as
long as all other preprocessing.

The nearest donor's value is a function of the rest of the row. For a column that is
independent of the others, that would create structure, so its donor is pseudorandom.
"""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics.pairwise import nan_euclidean_distances

from skcq._columns.sampling import compute_quantiles, sample_rows
from skcq._runtime.threads import map_threads, split_range
from skcq._typing import FloatArray

DONOR_COUNT = 256
_BLOCK_SIZE = 2**19
_SAMPLE_SIZE = 10_000
# Among more features, a donor's value has little effect on which rows are neighbors.
_MAX_TESTED_FEATURES = 128
_NEIGHBOR_COUNT = 5
_MIN_TESTED_DONORS = 50
_MIN_CORRELATION = 0.25


class DonorIndex:
    """Finds the nearest donor by the observed features, quantized to 8 bits.

    Sums of small integers are exact, so a row gets the same donor in any batch and on
    any number of threads.
    """

    def __init__(self, donors: FloatArray) -> None:
        self.donors = donors
        lows, self.medians, highs = np.quantile(donors, [0.05, 0.5, 0.95], axis=0)
        self.step = (highs - lows).max() / 64 or 1.0
        points = self._quantize(donors)
        self.coefficients = np.hstack([-2 * points, points**2]).T
        checksums = np.arange(len(points)) @ points.astype(np.int64)
        self.salts = _mix_bits(checksums.view(np.uint64)) | np.uint64(1)

    def compute_distances(self, rows: FloatArray) -> FloatArray:
        """Return the squared distances to the donors, minus a constant for each row."""
        is_present = ~np.isnan(rows)
        points = np.where(is_present, self._quantize(rows), 0)
        return np.hstack([points, is_present]) @ self.coefficients

    def impute(self, rows: FloatArray, independent: Sequence[slice] = ()) -> None:
        """Replace NaN in place. Each `independent` slice gets a pseudorandom donor."""
        incomplete = np.flatnonzero(np.isnan(rows).any(axis=1))
        queries = rows[incomplete]
        nearest = self.donors[self.compute_distances(queries).argmin(axis=1)]
        if independent:
            hashes = self._hash_rows(queries)
            for features in independent:
                targets = np.flatnonzero(np.isnan(queries[:, features.start]))
                draws = _mix_bits(hashes[targets] + self.salts[features.start])
                nearest[targets, features] = self.donors[
                    draws % len(self.donors), features
                ]
        rows[incomplete] = np.where(np.isnan(queries), nearest, queries)

    def _hash_rows(self, rows: FloatArray) -> NDArray[np.uint64]:
        """Return a hash of each row that is invariant to the order of the features."""
        points = np.nan_to_num((rows - self.medians) / self.step).clip(-1e9, 1e9)
        integers = np.rint(16 * points).astype(np.int64).view(np.uint64)
        return (integers * self.salts).sum(axis=1)

    def _quantize(self, rows: FloatArray) -> FloatArray:
        points = np.rint((rows - self.medians) / self.step)
        return points.clip(-127, 127).astype(np.float32)


def sample_donors(rows: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the rows at quantiles of a projection, whatever their order."""
    sample = np.nan_to_num(rows[sample_rows(weights, _SAMPLE_SIZE)]).astype(np.float64)
    signatures = np.sin(sample + 1).mean(axis=0).round(5)
    direction = np.empty(rows.shape[1], np.float32)
    direction[np.argsort(signatures, kind="stable")] = np.random.default_rng(
        0
    ).standard_normal(len(direction))

    def project_block(block: slice) -> FloatArray:
        terms = rows[block] * direction
        terms[np.isnan(terms)] = 0
        return terms.sum(axis=1)

    projections = np.concatenate(map_threads(project_block, split_rows(rows)))
    projections[weights == 0] = np.nan
    quantiles = np.unique(compute_quantiles(projections, weights, DONOR_COUNT))
    matches = np.flatnonzero(np.isin(projections, quantiles))
    first_matches = np.unique(projections[matches], return_index=True)[1]
    return rows[matches[first_matches]]


def complete_donors(rows: FloatArray) -> FloatArray:
    """Return `rows` imputed from each other, with the most central row first."""
    rows = rows.astype(np.float64)
    rows[:, np.isnan(rows).all(axis=0)] = 0
    donors: FloatArray = rows
    if np.isnan(rows).any():
        # Rows with few features in common can be near by chance, so the second round
        # compares each row with the completed rows of the first.
        donors = _impute_from_nearest(rows, _compute_partial_distances(rows))
        donors = _impute_from_nearest(rows, DonorIndex(donors).compute_distances(rows))
    # Ties go to the first donor, so an empty row becomes a typical one.
    deviations = np.abs(donors - np.median(donors, axis=0)).sum(axis=1)
    return donors[np.argsort(deviations, kind="stable")]


def find_independent_columns(
    donors: FloatArray, columns: Iterable[slice]
) -> list[slice]:
    """Return the `columns` that the other features of incomplete donors do not predict.

    Each column is a slice of features. It is predicted by its mean among the nearest
    donors, in leave-one-out cross-validation.
    """
    if donors.shape[1] > _MAX_TESTED_FEATURES:
        return []
    independent = []
    for features in columns:
        rows = donors[~np.isnan(donors[:, features]).any(axis=1)].astype(np.float64)
        if not _MIN_TESTED_DONORS <= len(rows) < len(donors):
            continue
        targets = rows[:, features] - rows[:, features].mean(axis=0)
        rows[:, features] = np.nan
        distances = _compute_partial_distances(rows)
        np.fill_diagonal(distances, np.inf)
        neighbors = distances.argsort(axis=1, kind="stable")[:, :_NEIGHBOR_COUNT]
        predictions = targets[neighbors].mean(axis=1)
        norms = np.linalg.norm(predictions) * np.linalg.norm(targets)
        if np.vdot(predictions, targets) < _MIN_CORRELATION * norms:
            independent.append(features)
    return independent


def impute_rows(
    rows: FloatArray, donors: FloatArray, independent: Sequence[slice]
) -> None:
    """Replace NaN in `rows` in place."""
    get_index = cache(lambda: DonorIndex(donors))

    def impute_block(block: slice) -> None:
        if np.isnan(rows[block]).any():
            get_index().impute(rows[block], independent)

    map_threads(impute_block, split_rows(rows))


def split_rows(rows: FloatArray) -> list[slice]:
    """Return blocks of rows that fit in the cache."""
    return split_range(
        len(rows), int(np.clip(_BLOCK_SIZE // rows.shape[1], 1024, 16384))
    )


def _impute_from_nearest(rows: FloatArray, distances: FloatArray) -> FloatArray:
    is_missing = np.isnan(rows)
    imputed = rows.copy()
    for j in np.flatnonzero(is_missing.any(axis=0)):
        sources = np.flatnonzero(~is_missing[:, j])
        targets = np.flatnonzero(is_missing[:, j])
        nearest = sources[distances[np.ix_(targets, sources)].argmin(axis=1)]
        imputed[targets, j] = rows[nearest, j]
    return imputed


def _compute_partial_distances(rows: FloatArray) -> FloatArray:
    """Return the distances by shared features, rounded so that ties are exact."""
    centered = rows - np.fmin.reduce(rows)
    distances = nan_euclidean_distances(centered, squared=True)
    scale = np.fmax.reduce(distances, axis=None) or 1.0
    return np.nan_to_num((distances / scale).round(12), nan=np.inf)


def _mix_bits(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Hash integers by two rounds of multiplication and xor-shift."""
    for _ in range(2):
        values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        values ^= values >> np.uint64(32)
    return values
