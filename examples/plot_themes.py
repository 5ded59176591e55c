"""
Which themes and subtopics are in these texts?
==============================================

Cluster support tickets at two levels, then name and map the clusters. The tickets are
generated from model-written phrases.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from skcq import AutoClustering, ClusterMapDisplay, describe_clusters

tickets = pd.read_csv(Path(sys.argv[0]).parent / "data" / "tickets.csv")["text"]
print(*tickets[:5], sep="\n")

# %%
# One fit gives nested levels, from coarse to fine.
model = AutoClustering().fit(tickets)
print("Clusters at each level:", [int(level.max()) + 1 for level in model.levels_])

# %%
# Each subtopic is named by the terms that distinguish it within its theme.
themes, subtopics = model.levels_[0], model.levels_[-1]
summary = describe_clusters(tickets, subtopics, parents=themes, n_features=3)
print(summary)

# %%
# On the map, the subtopics of a theme lie together.
ClusterMapDisplay.from_labels(tickets, subtopics, names=summary)
plt.show()

# %%
# Pass a vectorizer to control the tokens, phrases and stop words.
vectorizer = CountVectorizer(ngram_range=(1, 2), stop_words="english")
print(describe_clusters(tickets, themes, vectorizer=vectorizer, n_features=3))

# %%
# ``predict`` labels a new ticket at any level.
(theme,) = model.predict(["The courier left a damaged parcel"], level=0)
print(summary.themes.to_frame().set_index("cluster").name[theme])
