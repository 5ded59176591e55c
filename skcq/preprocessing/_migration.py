"""Convert the state of a `ClusterPreprocessor` that skcq 0.2.0 pickled."""

from typing import Any

import numpy as np

from skcq._columns.parsing import get_level_key
from skcq._columns.registry import TypeState, load_type
from skcq._columns.scaling import Scaling
from skcq._text.migration import migrate_tfidf_state
from skcq.preprocessing._layout import describe_layout

_AMOUNT_TYPES = {"number": "numeric", "date": "datetime", "duration": "duration"}
# With so small a scale, the tails are flat to the precision of float32.
_CLIPPING_TAIL_SCALE = 1e-14


def migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes under their current names, and in their current form."""
    if "_plan" not in state:
        return state
    state = state.copy()
    readings = state.pop("_readings")
    type_states = {
        j: _migrate_step(*step, *readings[j]) for j, step in state.pop("_plan").items()
    }
    types = {j: load_type(each) for j, each in type_states.items()}
    column_types, output_indices = describe_layout(
        list(state["decisions_"]), types, state["n_features_in_"]
    )
    return state | {
        "_type_states": type_states,
        "_factors": {},
        "_independent_columns": [],
        "_dtype": "float32" if state["metric_"] == "euclidean" else "float64",
        "unit_scales_": None,
        "column_types_": column_types,
        "output_indices_": output_indices,
    }


def _migrate_step(
    class_name: str, fields: dict[str, Any], kind: str, notation: str
) -> TypeState:
    if class_name == "Indicators":
        return "categorical", {
            "has_na_level": "na" in map(get_level_key, fields["levels"]),
            "levels": fields["levels"],
            "pools_others": fields["has_others"],
        }
    if class_name == "Scale":
        placeholder = fields["placeholder"]
        return _AMOUNT_TYPES[kind], {
            "notation": notation,
            "sentinels": () if placeholder is None else (placeholder,),
            "scaling": _migrate_scale(fields) if np.isfinite(fields["low"]) else None,
        }
    return "text", {
        "tfidf": migrate_tfidf_state(fields),
        "components": fields.get("components"),
    }


def _migrate_scale(fields: dict[str, float]) -> dict[str, float]:
    scaling = Scaling(fields["origin"], fields["width"], fields["bend"])
    low, high = scaling.apply(np.array([fields["low"], fields["high"]])).tolist()
    return scaling._replace(
        low=low,
        high=high,
        tail_scale=_CLIPPING_TAIL_SCALE,
        mean=fields["mean"],
        std=fields["spread"],
    )._asdict()
