"""Positions in the plane for rows of any width, under any metric."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.manifold import ClassicalMDS
from sklearn.utils import check_array
from sklearn.utils.extmath import randomized_svd

from skcq._arrays.rows import Rows, compress_columns, normalize_rows
from skcq._columns.base import AmountColumn
from skcq._columns.reading import read_columns
from skcq._distances.metrics import select_targets, strip_metric_params
from skcq._distances.pairwise import PairwiseDistances, compute_distance_matrix
from skcq._runtime.threads import open_thread_pool
from skcq._typing import FloatArray, IntArray, Metric
from skcq._validation.parameters import check_count
from skcq.inspection._describe.inputs import InspectionInput
from skcq.inspection._describe.sampling import sample_stratified
from skcq.inspection._plot.tsne import compute_tsne

# t-SNE embeds about this many rows, the landmarks. The others are interpolated.
_N_LANDMARKS = 1500
_N_NEAREST_LANDMARKS = 6
_MIN_ROWS_FOR_TSNE = 10
# Classical MDS takes cubic time, so it embeds at most this many landmarks.
_MAX_MDS_ROWS = 400
# A callable metric is evaluated one pair at a time.
_MAX_ROWS_FOR_CALLABLE = 600
# A table of two coordinates may also have an index and an identifier.
_MAX_COLUMNS_OF_PLANE = 4


class MapLayout(NamedTuple):
    """The indices of the drawn rows, their positions, and the axes' titles if any."""

    rows: IntArray
    positions: FloatArray
    axis_names: list[str] | None = None


def compute_map_layout(
    data: InspectionInput,
    codes: IntArray,
    max_samples: int = 20_000,
    embedding: ArrayLike | None = None,
) -> MapLayout:
    """Position a sample of the rows that includes every cluster 0, 1, ... of `codes`.

    The positions are `embedding`, or else the two numeric columns of X, or else t-SNE.
    """
    check_count("max_samples", max_samples)
    if embedding is None:
        positions, axis_names = _get_plane_columns(data)
    else:
        positions = _check_embedding(embedding, len(codes))
        axis_names = None
    if positions is None and callable(strip_metric_params(data.metric)):
        max_samples = min(max_samples, _MAX_ROWS_FOR_CALLABLE)
    min_per_cluster = min(20, max_samples // (codes.max() + 2))
    rows = sample_stratified(codes, max_samples, min_per_cluster)
    if positions is None:
        return MapLayout(rows, _embed_rows(data.rows, rows, codes[rows], data.metric))
    return MapLayout(rows, positions[rows], axis_names)


def _check_embedding(embedding: ArrayLike, n_samples: int) -> FloatArray:
    if np.shape(embedding) != (n_samples, 2):
        raise ValueError(
            f"embedding must have two coordinates for each of the {n_samples} rows of "
            f"X; got shape {np.shape(embedding)}."
        )
    return check_array(embedding, dtype=np.float64, input_name="embedding")


def _get_plane_columns(
    data: InspectionInput,
) -> tuple[FloatArray, list[str]] | tuple[None, None]:
    """Return the values and names of the columns of X, if it has two numeric ones."""
    is_narrow_table = (
        data.table is not None and 2 <= data.n_columns <= _MAX_COLUMNS_OF_PLANE
    )
    if not is_narrow_table or data.requested_metric == "precomputed":
        return None, None
    match read_columns(data.table_copy) if data.n_columns == 2 else data.read_columns():
        case [AmountColumn() as x, AmountColumn() as y]:
            if x.axis == "latitude" or (
                data.requested_metric == "haversine" and not x.axis
            ):
                x, y = y, x
            positions = np.column_stack([x.values, y.values])
            has_dates = "date" in (x.quantity, y.quantity)
            if not has_dates and not np.isnan(positions).any():
                return positions, [x.name, y.name]
    return None, None


def _embed_rows(
    X: Rows, rows: IntArray, labels: IntArray, metric: Metric
) -> FloatArray:
    """Return positions for `rows` of X that keep neighbors together.

    `labels` only ensure that small clusters have landmarks. They do not attract rows,
    so clusters that overlap are drawn overlapping.
    """
    if metric == "cosine" and sparse.issparse(X) and len(rows) > _N_LANDMARKS:
        X = _project_lsa(X[rows], labels.max() + 1)
        rows = np.arange(len(rows))
    min_per_cluster = min(12, _N_LANDMARKS // (labels.max() + 2))
    landmarks = sample_stratified(labels, _N_LANDMARKS, min_per_cluster)
    # t-SNE amplifies rounding differences, so BLAS runs on one thread.
    with open_thread_pool():
        distances = compute_distance_matrix(X, rows[landmarks], metric)
        landmark_positions = _embed_distances(distances)
    if len(landmarks) == len(labels):
        return landmark_positions
    positions = np.empty((len(labels), 2))

    def interpolate_block(block: slice, distances: FloatArray) -> None:
        positions[block] = _interpolate_positions(distances, landmark_positions)

    targets = PairwiseDistances(select_targets(X, rows[landmarks], metric), metric)
    targets.reduce_blocks(X if len(rows) == X.shape[0] else X[rows], interpolate_block)
    positions[landmarks] = landmark_positions
    return positions


def _project_lsa(X: sparse.csr_array, n_clusters: int) -> FloatArray:
    """Return latent semantic coordinates: few texts share a term with any landmark."""
    X = normalize_rows(compress_columns(X)[1])
    n_components = min(max(2 * n_clusters, 30), 150, X.shape[1])
    with open_thread_pool():
        U, singular_values, _ = randomized_svd(
            X, n_components, n_iter=3, random_state=0
        )
    return U * singular_values


def _embed_distances(distances: FloatArray) -> FloatArray:
    """Return the t-SNE embedding of a distance matrix; for a few rows, its MDS."""
    n_rows = len(distances)
    if not distances.any():
        return np.zeros((n_rows, 2))
    distances = distances / distances.max()
    initial = _compute_mds(distances)
    if n_rows < _MIN_ROWS_FOR_TSNE:
        return initial
    # Starting from the global arrangement saves most of the iterations.
    noise = np.random.default_rng(0).normal(0, 1e-3, initial.shape)
    initial = initial / (initial[:, 0].std() or 1) + noise
    return compute_tsne(distances, initial * 1e-4)


def _compute_mds(distances: FloatArray) -> FloatArray:
    """Return the classical MDS of some rows; each other row is at the nearest one."""
    n_rows = len(distances)
    pivots = np.sort(np.random.default_rng(0).permutation(n_rows)[:_MAX_MDS_ROWS])
    # Capping the distances keeps outliers from taking up both axes.
    limit = np.quantile(distances[distances > 0], 0.95)
    capped = np.minimum(distances[np.ix_(pivots, pivots)], limit)
    mds = ClassicalMDS(2, metric="precomputed")
    with np.errstate(invalid="ignore"):  # Collinear rows have an eigenvalue below 0.
        positions = np.nan_to_num(mds.fit((capped + capped.T) / 2).embedding_)
    return positions[distances[:, pivots].argmin(axis=1)]


def _interpolate_positions(
    distances: FloatArray, landmark_positions: FloatArray
) -> FloatArray:
    """Return for each row a weighted mean of its nearest landmarks' positions."""
    nearest = np.argpartition(distances, _N_NEAREST_LANDMARKS, axis=1)
    nearest = nearest[:, : _N_NEAREST_LANDMARKS + 1]
    distances = np.take_along_axis(distances, nearest, axis=1)
    weights = distances.max(axis=1, keepdims=True) - distances
    weights += 1e-12 * distances.max() + 1e-300
    positions = landmark_positions[nearest]
    # Only the heaviest group of adjacent landmarks counts. The mean of distant ones
    # would lie in empty space.
    gaps = np.linalg.norm(positions[:, :, None] - positions[:, None], axis=3)
    is_adjacent = gaps < 0.08 * np.ptp(landmark_positions, axis=0).max() + 1e-300
    heaviest = (is_adjacent @ weights[:, :, None])[:, :, 0].argmax(axis=1)
    weights *= is_adjacent[np.arange(len(heaviest)), heaviest]
    return (weights[:, :, None] * positions).sum(axis=1) / weights.sum(axis=1)[:, None]
