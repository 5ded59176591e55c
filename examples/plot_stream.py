"""
How do I notice a new topic in a stream?
========================================

With ``reject_distant=True``, ``predict`` gives -1 to rows that match no known cluster.
``partial_fit`` then creates clusters for them, and existing ids stay the same. A
hashing vectorizer has no vocabulary, so it handles words that first occur later.
"""

import csv
import sys
from pathlib import Path

from sklearn.feature_extraction.text import HashingVectorizer

from skcq import LeaderClustering

with open(Path(sys.argv[0]).parent / "data" / "mercury.csv", encoding="utf-8") as file:
    results = list(csv.DictReader(file))

vectorizer = HashingVectorizer(stop_words="english", alternate_sign=False)


def vectorize_results(rows):
    """Omit the query "mercury", which is in all of these model-written results."""
    texts = (f"{row['title']} {row['snippet']}" for row in rows)
    return vectorizer.transform(text.lower().replace("mercury", "") for text in texts)


first_batch = [row for row in results[:80] if row["topic"] != "singer"]
second_batch = results[80:]

model = LeaderClustering(threshold=0.87, reject_distant=True)
model.partial_fit(vectorize_results(first_batch))
print(f"{model.n_clusters_} clusters so far")

predictions = model.predict(vectorize_results(second_batch))
model.partial_fit(vectorize_results(second_batch))
for row, predicted, label in zip(second_batch, predictions, model.labels_, strict=True):
    print(f"{'NEW' if predicted < 0 else '':3}  cluster {label:2}  {row['title']}")
