"""The module paths under which earlier releases pickled classes that have moved."""

import sys
from pkgutil import resolve_name
from types import ModuleType

# Maps a stored module path to {stored class name: current "module:name"}.
_MOVED_CLASSES = {
    "skcq.cluster._leader.estimator": {"LeaderClustering": "skcq:LeaderClustering"},
    "skcq.cluster._agglomerative.estimator": {
        "SeededAgglomerative": "skcq:SeededAgglomerative"
    },
    "skcq.cluster._community.estimator": {
        "CommunityClustering": "skcq:CommunityClustering"
    },
    "skcq.inspection._summary": {"ClusterSummary": "skcq:ClusterSummary"},
    "skcq.inspection._findings": {
        "Finding": "skcq.inspection._describe.contrasts:DistinguishingFeature",
        "Trait": "skcq.inspection._describe.contrasts:FeatureProfile",
    },
    "skcq.inspection._units": {
        "Unit": "skcq.inspection._describe.formatting:ValueFormat"
    },
}


def register_stored_paths() -> None:
    """Add a module to `sys.modules` for each stored path, for `pickle` to find."""
    for path, classes in _MOVED_CLASSES.items():
        sys.modules[path] = module = ModuleType(path)
        for name, location in classes.items():
            setattr(module, name, resolve_name(location))
