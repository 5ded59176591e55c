"""Single linkage in few Euclidean dimensions, by Borůvka's algorithm."""

import numpy as np

from skcq._arrays.labels import find_root
from skcq._neighbors.other_components import OtherComponentIndex
from skcq._runtime.compilation import jit_kernel
from skcq._runtime.progress import ProgressCallback


@jit_kernel
def _join_components(
    components: np.ndarray,
    nearest: np.ndarray,
    squares: np.ndarray,
    sources: np.ndarray,
    edges: np.ndarray,
    n_edges: int,
) -> int:
    """Append the shortest edge out of each component to `edges`; return their count.

    A component's id is one of its points, so `components` serves as a union-find
    forest, and is updated. `sources` is scratch space, filled with -1.
    """
    for i in range(len(components)):
        source = sources[components[i]]
        if nearest[i] >= 0 and (source < 0 or squares[i] < squares[source]):
            sources[components[i]] = i
    for i in sources:
        if i >= 0 and find_root(components, i) != find_root(components, nearest[i]):
            components[find_root(components, i)] = find_root(components, nearest[i])
            edges[n_edges, 0] = i
            edges[n_edges, 1] = nearest[i]
            n_edges += 1
    for i in range(len(components)):
        components[i] = find_root(components, i)
    return n_edges


def build_spanning_tree(
    X: np.ndarray, progress: ProgressCallback
) -> tuple[np.ndarray, np.ndarray]:
    """Return the endpoints and lengths of the edges of a minimum spanning tree."""
    n_points = len(X)
    index = OtherComponentIndex(X)
    components = np.arange(n_points)
    edges = np.empty((n_points - 1, 2), np.int64)
    n_edges = 0
    while (previous_count := n_edges) < n_points - 1:
        nearest, squares = index.find_nearest(components, components)
        sources = np.full(n_points, -1)
        n_edges = _join_components(
            components, nearest, squares, sources, edges, n_edges
        )
        progress(n_edges - previous_count)
    edges = np.sort(index.order[edges])
    return edges, np.linalg.norm(X[edges[:, 0]] - X[edges[:, 1]], axis=1)
