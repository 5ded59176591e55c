"""The features that each ranker sees. With more, it memorizes its training sets."""

# These prefixes mark features that identify a data set.
_IDENTIFYING_PREFIXES = (
    "data_cooccurrence",
    "data_dimension",
    "data_disjoint",
    "data_null",
    "data_terms",
    "log_size",
    "spread",
    "view_density",
    "view_dimension",
    "view_duplicates",
    "view_hubness",
    "view_largest",
)
# There are few labeled corpora, and any wide set of features identifies each.
_COSINE_FEATURES = {
    "base_modularity",
    "community_gain",
    "conductance",
    "conductance_max",
    "cut",
    "data_is_text",
    "data_log_rows",
    "data_sampling_ratio",
    "excess_cut",
    "from_all_rows",
    "from_communities",
    "gap_min",
    "largest_fraction",
    "left_out_variance",
    "log_n_clusters",
    "log_pair_fraction",
    "modularity",
    "null_gain",
    "null_ratio",
    "own_cut",
    "separation_min",
    "silhouette",
    "silhouette_mean",
    "similarity_density",
    "similarity_mean",
    "singleton_fraction",
    "size_imbalance",
    "stability",
    "view_idf",
    "view_latent_topics",
    "view_other_metric",
}


def is_general_input(name):
    return not name.startswith(_IDENTIFYING_PREFIXES)


def is_cosine_input(name):
    """Accept these features, and their differences from those of other candidates."""
    return name.partition("_vs_")[0] in _COSINE_FEATURES
