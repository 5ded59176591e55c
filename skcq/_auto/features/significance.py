"""Features that compare the data with a null model and with its own subsamples."""

from typing import NamedTuple

import numpy as np

from skcq._arrays.rows import count_values_per_row
from skcq._auto.features.base import Features
from skcq._auto.features.graph import compute_log_distances, estimate_dimension
from skcq._auto.views import Table, View
from skcq._graph.communities import Communities
from skcq._graph.construction import build_graph, is_term_matrix
from skcq._structure.columns import group_discrete_columns
from skcq._structure.null_model import NullModel
from skcq._structure.significance import (
    CutCurve,
    NullComparison,
    compare_with_null_model,
    compute_cut_curve,
    compute_pair_fractions,
    measure_term_cooccurrence,
    standardize_cut_gain,
)
from skcq._structure.stability import compute_subsample_stability


class Baselines(NamedTuple):
    """What the candidates of all views are compared with."""

    curve: CutCurve
    comparison: NullComparison
    cooccurrence: float
    # Each half of the nodes, and its communities at all resolutions.
    refits: list[tuple[np.ndarray, np.ndarray]]


def compute_baselines(view: View, table: Table) -> Baselines:
    """Find the communities of a null model, and of each half of the nodes."""
    rng = np.random.default_rng(view.problem.seed)
    discrete_groups = (
        group_discrete_columns(table.statistics, table.variables)
        if table.has_columns
        else ()
    )
    null_model = NullModel(table.weighted_sample, view.metric, discrete_groups)
    curve = compute_cut_curve(view.communities)
    comparison = compare_with_null_model(null_model, curve, view.n_nodes, rng)
    is_text = is_term_matrix(view.node_rows, view.metric)
    cooccurrence = (
        measure_term_cooccurrence(table.weighted_sample, rng) if is_text else 0
    )
    half = np.arange(view.n_nodes) % 2 == 0
    refits = [
        (mask, Communities(build_graph(view.nodes, mask), step=2).get_coarse_labels())
        for mask in (half, ~half)
    ]
    return Baselines(curve, comparison, cooccurrence, refits)


def compute_significance_features(
    baselines: Baselines, labelings: np.ndarray, cuts: np.ndarray
) -> Features:
    """Measure each labeling's stability, and compare its `cuts` with the null model."""
    curve, comparison, cooccurrence, refits = baselines
    n_nodes = labelings.shape[1]
    pair_fractions = compute_pair_fractions(labelings)
    null_cuts = comparison.estimate_cuts(pair_fractions)
    community_cuts = curve.interpolate_cuts(pair_fractions)
    ones = np.ones(len(labelings))
    return {
        "stability": compute_subsample_stability(labelings, refits),
        "null_gain": null_cuts - cuts,
        "null_ratio": np.log((null_cuts + 1 / n_nodes) / (cuts + 1 / n_nodes)),
        "null_statistic": np.arcsinh(standardize_cut_gain(cuts, null_cuts, n_nodes)),
        "community_gain": null_cuts - community_cuts,
        "excess_cut": np.log((cuts + 1 / n_nodes) / (community_cuts + 1 / n_nodes)),
        "data_null_statistic": ones * np.arcsinh(comparison.statistic),
        "data_cooccurrence": ones * np.arcsinh(cooccurrence),
    }


def describe_view(view: View) -> dict[str, float]:
    """Return the features that all candidates of a view share."""
    log_distances = compute_log_distances(view.nodes)
    neighbors = view.nodes.neighbors.indices
    in_degrees = np.bincount(neighbors[neighbors >= 0], minlength=view.n_nodes)
    return {
        "view_dimension": np.log(estimate_dimension(log_distances)),
        "view_hubness": in_degrees.std() / (in_degrees.mean() + 1e-9),
        "view_density_variation": np.log(log_distances[:, -1].std() + 0.01),
        "view_largest_jump": np.log(
            np.median(np.diff(log_distances).max(axis=1, initial=0)) + 0.01
        ),
        "view_duplicates": np.log(view.nodes.weights.mean()),
        "view_is_cosine": float(view.metric == "cosine"),
    }


def describe_data(view: View, table: Table) -> dict[str, float]:
    """Return the features that all candidates share."""
    is_text = is_term_matrix(view.node_rows, view.metric)
    features = {
        "data_log_rows": np.log(view.n_nodes),
        "data_is_text": float(is_text),
        "data_is_cosine": float(view.metric == "cosine"),
        "data_dimension": np.log(estimate_dimension(compute_log_distances(view.nodes))),
        "data_log_columns": np.log(
            min(table.X.shape[1], 100) if table.has_columns else 100
        ),
        "data_terms_per_row": np.log(min(count_values_per_row(table.X), 50))
        if is_text
        else 4.0,
        "data_disjoint_neighbors": np.mean(view.nodes.neighbors.indices < 0),
    }
    names = "discrete", "multimodal", "dependent", "valley_depth", "dependence"
    values = [0.0] * len(names)
    if table.has_columns:
        statistics = table.statistics
        values = [
            statistics.is_discrete.mean(),
            statistics.is_multimodal.mean(),
            statistics.is_dependent.mean(),
            np.log1p(
                statistics.valley_depths.max(where=~statistics.is_discrete, initial=0)
            ),
            np.log(statistics.dependences.max() + 0.3),
        ]
    return features | {
        f"data_{name}": value for name, value in zip(names, values, strict=True)
    }
