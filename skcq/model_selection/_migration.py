"""Migration of the pickled state of earlier releases."""

from typing import Any


def migrate_search_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `ThresholdSearchCV` with the current attribute names."""
    if "cv_results_" not in state or "_label_table" in state:
        return state
    state = state.copy()
    # Release 0.1.0 stored neither attribute.
    state["_label_table"] = state.pop("_ids", None)
    state.pop("_is_clear", None)
    return state
