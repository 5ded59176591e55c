"""Migration of the neighbor indexes in pickles of release 0.2."""

from typing import Any, cast

from skcq._graph.knn import NeighborIndex
from skcq._graph.reference import ReferenceSet


def migrate_neighbor_index(stored: dict[str, Any]) -> NeighborIndex:
    """Return a stored index under the current keys, without modifying `stored`."""
    if "mapping" not in stored:
        return cast(NeighborIndex, stored)
    index = NeighborIndex(
        rows=stored["rows"], base_metric=stored["metric"], metric=stored["mapping"]
    )
    if cells := stored.get("cells"):
        index["inverted_file"] = {
            "metric": cells["metric"],
            "centers": cells["centers"],
            "scale": cells["unit"],
            "probes": cells["probes"],
        }
    return index


def migrate_reference_set(state: dict[str, Any], n_neighbors: int) -> dict[str, Any]:
    """Return a copy of an estimator's `state`, with its index in a `_reference` set."""
    state = dict(state)
    state["_reference"] = ReferenceSet(
        index=migrate_neighbor_index(state.pop("_space")),
        n_neighbors=n_neighbors,
        node_weights=state.pop("_node_weights"),
    )
    return state
