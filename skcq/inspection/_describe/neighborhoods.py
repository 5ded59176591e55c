"""Per-cluster statistics of points on a sphere: geographic positions and embeddings."""

import numpy as np

from skcq._arrays.labels import group_indices
from skcq._columns.formatting import format_number
from skcq._columns.parsing import split_name
from skcq._runtime.threads import split_range
from skcq._typing import BoolArray, FloatArray, IntArray
from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.cyclic import compute_circular_medians
from skcq.inspection._describe.numeric import NumericStatistics
from skcq.inspection._describe.statistics import ConditionStatistics

_EARTH_RADIUS_KM = 6371.0088
# The fraction of a cluster that its neighborhood contains, at least.
_COVERAGE = 0.9
_MAX_BLOCK_SIZE = 2**20


class _NeighborhoodStatistics(ConditionStatistics):
    """The fraction of the rows within a spherical cap around each cluster's center.

    Points are unit vectors, or NaN if missing. Subclasses choose the caps.
    """

    def _set_caps(
        self,
        points: FloatArray,
        centers: FloatArray,
        min_cosines: FloatArray,
        labels: IntArray,
        sizes: IntArray,
    ) -> None:
        self._points = points
        self._centers = centers
        self._min_cosines = min_cosines
        inside = np.zeros(len(sizes), np.int64)
        total = np.zeros(len(sizes), np.int64)
        for block in split_range(len(points), _MAX_BLOCK_SIZE // (len(sizes) + 1) + 1):
            is_near = points[block] @ centers.T >= min_cosines
            total += is_near.sum(axis=0)
            inside += (is_near & (labels[block, None] == range(len(sizes)))).sum(axis=0)
        present = labels[~np.isnan(points[:, 0])]
        counts = np.bincount(present + 1, minlength=len(sizes) + 1)
        self._set_counts(inside, total, counts, sizes)

    def evaluate_rows(self, cluster: int, rows: IntArray) -> BoolArray:
        return self._points[rows] @ self._centers[cluster] >= self._min_cosines[cluster]


class PositionStatistics(_NeighborhoodStatistics):
    """Where each cluster lies, such as "within 40 km of 48.9°N 2.3°E (93%)"."""

    def __init__(
        self,
        names: tuple[str, str],
        latitudes: FloatArray,
        longitudes: FloatArray,
        labels: IntArray,
        sizes: IntArray,
    ) -> None:
        self.name = ", ".join(names)
        self._names = names
        self._coordinates = latitudes, longitudes
        self._labels = labels
        self._sizes = sizes
        points = _to_unit_vectors(latitudes, longitudes)
        # Both names' common words, such as "pickup", tell several positions apart.
        first, second = map(split_name, names)
        self._prefix = "".join(f"{word} " for word in first if word in second)
        self._conditions = [""] * len(sizes)
        centers = np.zeros((len(sizes), 3))
        min_cosines = np.ones(len(sizes))
        for cluster, rows in enumerate(_group_present_rows(points, labels, len(sizes))):
            if len(rows):
                centers[cluster], min_cosines[cluster] = self._fit_cap(
                    cluster, points[rows]
                )
        self._set_caps(points, centers, min_cosines, labels, sizes)

    def _fit_cap(self, cluster: int, points: FloatArray) -> tuple[FloatArray, float]:
        """Store a cluster's condition; return its center and its radius's cosine.

        The center and the radius are rounded first, so the stated fraction is exact.
        """
        x, y, z = np.median(points, axis=0)
        position = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        radius = _compute_radius(points, _to_unit_vectors(*position))
        # One degree is 111 km, so rounding moves the center by under a third of this.
        decimals = max(0, int(np.ceil(np.log10(300 / radius))))
        latitude, longitude = position.round(decimals)
        center = _to_unit_vectors(latitude, longitude)
        radius = _compute_radius(points, center)
        self._conditions[cluster] = (
            f"{self._prefix}within {format_number(radius, np.inf)} km of "
            f"{abs(latitude):.{decimals}f}°{'S' if latitude < 0 else 'N'} "
            f"{abs(longitude):.{decimals}f}°{'W' if longitude < 0 else 'E'}"
        )
        return center, np.cos(min(radius / _EARTH_RADIUS_KM, np.pi))

    def format_condition(self, cluster: int) -> str:
        return self._conditions[cluster]

    def compute_profiles(self) -> list[FeatureProfile]:
        latitude, longitude = (
            NumericStatistics(
                name, values, self._labels, self._sizes
            ).compute_profiles()[0]
            for name, values in zip(self._names, self._coordinates, strict=True)
        )
        longitudes = self._coordinates[1]
        if np.nanmax(longitudes) - np.nanmin(longitudes) > 180:  # They may wrap around.
            medians, overall = compute_circular_medians(longitudes, 360, self._labels)
            longitude = longitude._replace(values=medians, overall=overall)
        return [latitude, longitude]


class VectorStatistics(_NeighborhoodStatistics):
    """The row whose embedding is most typical of each cluster: "image like row 17".

    `row_indices` are the indices of the rows in X.
    """

    # A row number says little, so columns with readable values come first.
    weight = 2.0

    def __init__(
        self,
        name: str,
        vectors: FloatArray,
        row_indices: IntArray,
        labels: IntArray,
        sizes: IntArray,
    ) -> None:
        self.name = name
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        points = vectors / np.where(norms > 0, norms, np.nan)
        central_rows = np.zeros(len(sizes), np.int64)
        min_cosines = np.ones(len(sizes))
        for cluster, rows in enumerate(_group_present_rows(points, labels, len(sizes))):
            if len(rows):
                members = points[rows]
                central = np.argmax(members @ members.mean(axis=0))
                central_rows[cluster] = rows[central]
                cosines = members @ members[central]
                min_cosines[cluster] = np.quantile(cosines, 1 - _COVERAGE) - 1e-6
        self._central_rows = row_indices[central_rows]
        self._set_caps(points, points[central_rows], min_cosines, labels, sizes)
        self.strengths /= self.weight

    def format_condition(self, cluster: int) -> str:
        return f"{self.name} like row {self._central_rows[cluster]}"

    def build_feature(self, cluster: int) -> DistinguishingFeature:
        # The fraction is about `_COVERAGE` by construction, so the phrase omits it.
        feature = super().build_feature(cluster)
        return feature._replace(phrase=self.format_condition(cluster))

    def compute_profiles(self) -> list[FeatureProfile]:
        return []


def _group_present_rows(
    points: FloatArray, labels: IntArray, n_clusters: int
) -> list[IntArray]:
    return group_indices(np.where(np.isnan(points[:, 0]), -1, labels), n_clusters)


def _to_unit_vectors(latitudes: FloatArray, longitudes: FloatArray) -> FloatArray:
    phi = np.radians(latitudes)
    lam = np.radians(longitudes)
    components = np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)
    return np.stack(components, axis=-1)


def _compute_radius(points: FloatArray, center: FloatArray) -> float:
    """Return the distance in km that covers most `points`, rounded up to two digits."""
    cosine = np.quantile(points @ center, 1 - _COVERAGE, method="lower")
    radius = max(_EARTH_RADIUS_KM * np.arccos(min(cosine, 1)), 0.01)
    step = 10 ** (np.floor(np.log10(radius)) - 1)
    return float((np.floor(radius / step) + 1) * step)
