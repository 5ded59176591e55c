"""Convert the state of an `AutoClustering` that an earlier release pickled."""

from typing import Any

import numpy as np

from skcq._graph.migration import migrate_reference_set


def migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` in the current format."""
    if "_space" not in state:
        return state
    state = migrate_reference_set(state, state["_n_neighbors"])
    del state["_n_neighbors"]
    n_nodes = len(state["_reference"]["node_weights"])
    rejection_distances = np.full(n_nodes, state.pop("_reach"))
    return state | {
        "candidates_": {},
        "changes_": None,
        "cluster_ids_": np.arange(state["n_clusters_"]),
        "cluster_names_": {},
        "_estimated_probabilities": None,
        "_fingerprints": None,
        "_next_id": state["n_clusters_"],
        "_node_of_row": None,
        "_rejection_distances": rejection_distances,
        "_steered_ids": [],
        "_view_transformer": None,
    }
