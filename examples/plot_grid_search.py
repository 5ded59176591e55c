"""
How do I tune a whole pipeline without labels?
==============================================

Importing skcq registers its scorers, and ``NoSplit`` scores the rows that were
clustered. The grid also changes the features, so every candidate is scored on the
TF-IDF. Scores on each SVD's own output would favor the one that discards the most.
"""

import csv
import sys
from pathlib import Path

from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skcq import LeaderClustering, NoSplit
from skcq.metrics import get_scorer

with open(Path(sys.argv[0]).parent / "data" / "mercury.csv", encoding="utf-8") as file:
    documents = [f"{row['title']} {row['snippet']}" for row in csv.DictReader(file)]

pipeline = Pipeline(
    [
        ("tfidf", TfidfVectorizer(stop_words="english", min_df=2, max_df=0.5)),
        ("svd", TruncatedSVD(random_state=0)),
        ("leader", LeaderClustering(n_refinements=2)),
    ]
)
search = GridSearchCV(
    pipeline,
    {"svd__n_components": [2, 5, 40], "leader__threshold": [0.1, 0.4, 0.7]},
    scoring={
        "own features": get_scorer("silhouette"),
        "tfidf": get_scorer("silhouette", after_step="tfidf"),
    },
    refit="tfidf",
    cv=NoSplit(),
).fit(documents)

for name in search.scorer_:
    best_index = search.cv_results_[f"rank_test_{name}"].argmin()
    print(f"scored on {name}: {search.cv_results_['params'][best_index]}")
print(f"{search.best_estimator_[-1].n_clusters_} clusters")
