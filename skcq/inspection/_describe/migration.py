"""Migration of the state of summaries that release 0.2.0 pickled."""

from typing import Any

from skcq.inspection._describe.contrasts import DistinguishingFeature, FeatureProfile
from skcq.inspection._describe.formatting import FRACTION


def migrate_summary_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` with the current keys and values."""
    if "_findings" not in state:
        return state
    state = dict(state)
    del state["_comparison"]
    state.pop("_themes_of_clusters", None)
    state["_distinguishing_features"] = [
        list(map(_migrate_format, features)) for features in state.pop("_findings")
    ]
    state["_feature_profiles"] = list(map(_migrate_format, state.pop("_traits")))
    return state


def _migrate_format[T: (DistinguishingFeature, FeatureProfile)](entry: T) -> T:
    is_fraction = str(entry.value_format.kind) == "share"
    return entry._replace(value_format=FRACTION) if is_fraction else entry
