"""
How fine should the clusters be?
================================

The criteria favor different granularities: C1 and C2 many compact clusters, and C4 a
few general ones. The search reports each criterion's choice and their consensus.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

from skcq import CriteriaDisplay, ThresholdSearchCV

X, _ = make_blobs(2000, n_features=6, centers=12, cluster_std=1.5, random_state=1)
search = ThresholdSearchCV().fit(X)

results = search.cv_results_
cluster_counts = dict(zip(results["threshold"], results["n_clusters"], strict=True))
print(f"consensus: {search.n_clusters_} clusters")
for name, threshold in search.best_thresholds_.items():
    print(f"{name}: {cluster_counts[threshold]} clusters")

CriteriaDisplay.from_estimator(search)
plt.show()
