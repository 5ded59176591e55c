"""
Which topics are in these search results?
=========================================

Cluster raw texts and name the clusters, without giving their number. The 100 results
for the query "mercury" are model-written.
"""

import csv
import sys
from pathlib import Path

from skcq import AutoClustering, describe_clusters

with open(Path(sys.argv[0]).parent / "data" / "mercury.csv", encoding="utf-8") as file:
    results = list(csv.DictReader(file))

texts = [f"{row['title']}: {row['snippet']}" for row in results]

model = AutoClustering().fit(texts)
print(f"The structure is {model.structure_}.")
print(describe_clusters(texts, model))
