"""The label-free features from which the ranker scores a candidate."""
