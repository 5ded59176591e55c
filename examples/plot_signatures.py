"""
How much does seeding change the tree?
======================================

A signature is a set of validity indices over a range of cuts. Its correlation with the
exact tree's signature, C_p, measures how well the seeds preserve the tree.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_iris

from skcq import SeededAgglomerative, SignatureDisplay
from skcq.metrics import cluster_signature

X, y = load_iris(return_X_y=True)

signatures = {}
for name, n_seeds in [("exact", 1.0), ("n/2 seeds", 0.5), ("n/4 seeds", 0.25)]:
    model = SeededAgglomerative(n_seeds=n_seeds, random_state=0).fit(X)
    cuts = [model.cut(n_clusters) for n_clusters in range(2, 16)]
    signatures[name] = cluster_signature(X, cuts, y)

SignatureDisplay.from_signatures(signatures)
plt.show()
