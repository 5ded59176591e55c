"""Migration of the `SeededAgglomerative` state that earlier releases pickled."""

from typing import cast

_RENAMED_ATTRIBUTES = {
    "seed_centers_": "_seed_means",  # Release 0.1.
    "_widest_radius": "_max_seed_radius",
    "_resolution": "_max_seed_height",
}
_RENAMED_ROUTING_KEYS = {"mapping": "input_metric", "seed_of_end": "leaf_to_seed"}


def migrate_tree_state(state: dict[str, object]) -> dict[str, object]:
    """Return a copy of `state` with the current attribute names and routing keys."""
    state = _rename_keys(state, _RENAMED_ATTRIBUTES)
    routing = cast(dict[str, object], state.get("_routing", {}))
    if "metric" in routing:
        routing = _rename_keys(routing, _RENAMED_ROUTING_KEYS)
        # Release 0.1 mapped no rows, and stored only the base metric.
        routing.setdefault("input_metric", routing.pop("metric"))
        state["_routing"] = routing
    return state


def _rename_keys(items: dict[str, object], names: dict[str, str]) -> dict[str, object]:
    return {names.get(key, key): value for key, value in items.items()}
