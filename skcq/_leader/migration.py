"""Migration of the `LeaderClustering` state that releases 0.1 and 0.2 pickled."""

from typing import Any

from skcq._leader.clusters import StoredClusters

_RENAMED_HISTORY_FIELDS = {"last_joined": "update_times", "n_founded": "n_created"}


def migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return pickled attributes in the current layout."""
    if "_centers" not in state:
        return state
    state = dict(state)
    sums, weights, metric = state.pop("_centers")
    if history := state.pop("_history", None):
        history = {
            _RENAMED_HISTORY_FIELDS.get(name, name): value
            for name, value in history.items()
        }
    state["_clusters"] = StoredClusters(
        sums=sums,
        weights=weights,
        metric=metric,
        refined_sizes=state.pop("_refined_sizes"),
        history=history,
    )
    state["_first_new_id"] = state.pop("_first_new", 0)
    state.setdefault("_metric", metric)
    return state
