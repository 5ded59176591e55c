"""
Which segments are in this raw table?
=====================================

Cluster a spreadsheet export without cleaning it, then name, plot and assess the
segments. The customers are synthetic.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from skcq import (
    AutoClustering,
    ClusterMapDisplay,
    ProfileDisplay,
    assess_clusters,
    describe_clusters,
)

# %%
# The table has an identifier, missing values, amounts and dates as strings, and
# inconsistent spellings such as "free" and "FREE ".
customers = pd.read_csv(Path(sys.argv[0]).parent / "data" / "customers.csv")
print(customers.head().to_string())

# %%
# The model reports how it encoded each column, and how well the segments separate.
model = AutoClustering().fit(customers)
for column, decision in model.preprocessor_.decisions_.items():
    print(f"{column:15}{decision}")
print(f"\n{model.n_clusters_} segments; the structure is {model.structure_}")

# %%
# Names are in the table's own units, and each segment has a representative row.
summary = describe_clusters(customers, model)
print(summary)
print(customers.iloc[summary.representatives].to_string())

# %%
# The map shows how far apart the segments are, and the profile how they differ.
ClusterMapDisplay.from_estimator(model, customers)
ProfileDisplay.from_summary(summary)
plt.show()

# %%
# The assessment tests whether resampled rows give the same segments.
print(assess_clusters(model, customers))

# %%
# ``predict`` takes raw rows too.
new_customer = pd.DataFrame(
    {
        "age": [70],
        "monthly spend": ["$48"],
        "orders": [3],
        "joined": ["2019-03-01"],
        "plan": ["Basic"],
        "channel": ["phone"],
    }
)
names = dict(zip(summary.labels, summary.names, strict=True))
print(names[model.predict(new_customer)[0]])
