"""Features that relate each candidate to the others in its pool."""

import numpy as np

from skcq._auto.features.base import Features

# The features whose level means little without those of the other candidates.
_COMPARED_FEATURES = (
    "boundary_density",
    "c4",
    "calinski_harabasz",
    "columns_explained",
    "conductance_max",
    "diagonal_likelihood",
    "dunn",
    "full_bic",
    "gap_min",
    "left_out_variance",
    "log_n_clusters",
    "modularity",
    "null_gain",
    "null_ratio",
    "relative_cut",
    "saddle_min",
    "separation",
    "separation_min",
    "silhouette",
    "silhouette_mean",
    "stability",
    "tied_likelihood",
)


def compute_context_features(features: Features, similarities: np.ndarray) -> Features:
    """Compare each candidate with the best, and with similar finer and coarser ones."""
    values = np.column_stack([features[name] for name in _COMPARED_FEATURES])
    others = np.maximum(similarities, 0) * ~np.eye(len(values), dtype=bool)
    steps = features["log_pair_fraction"] - features["log_pair_fraction"][:, None]
    differences = {"best": values - values.max(axis=0)}
    context = {}
    for name, is_included in ("finer", steps < -0.03), ("coarser", steps > 0.03):
        weights = is_included * others**4
        # Without similar candidates, the difference tends to zero.
        totals = weights.sum(axis=1, keepdims=True)
        differences[name] = (weights @ values - totals * values) / (totals + 0.01)
        context[f"nearest_{name}"] = (others * is_included).max(axis=1)
    for name, matrix in differences.items():
        names = (f"{feature}_vs_{name}" for feature in _COMPARED_FEATURES)
        context.update(zip(names, matrix.T, strict=True))
    for name in features:
        if name.startswith("from_"):
            context[f"similarity_{name}"] = (others * (features[name] > 0)).max(axis=1)
    context["similarity_mean"] = others.mean(axis=1)
    context["similarity_density"] = np.log1p((others**8).sum(axis=1))
    return context
