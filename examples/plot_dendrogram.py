"""
What does the hierarchy of a large table look like?
===================================================

The pairwise distances of 500,000 synthetic customers would take a terabyte. A seeded
tree links 4,096 groups of rows instead, and the dendrogram still shows row counts.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

from skcq import DendrogramDisplay, SeededAgglomerative, describe_clusters

columns = ["age", "income", "visits", "basket", "returns", "tenure"]
sizes = [200_000, 120_000, 80_000, 60_000, 30_000, 10_000]
X, _ = make_blobs(sizes, n_features=len(columns), cluster_std=2, random_state=3)

model = SeededAgglomerative(n_clusters=6, linkage="ward", random_state=0).fit(X)

# The tree needs columns on one scale, but the names should use the original units.
customers = [45, 50_000, 20, 80, 16, 60] + X * [1.5, 2000, 1, 4, 0.8, 3]
summary = describe_clusters(
    customers, model.labels_, feature_names=columns, n_features=2
)
print(summary)

DendrogramDisplay.from_estimator(model, summary=summary, max_leaves=18)
plt.show()
