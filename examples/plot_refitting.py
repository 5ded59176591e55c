"""
Edit the segments, and keep them next month
===========================================

Merge, split and name the segments of one month, then refit to the next month and see
what changed. The customers are synthetic.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from skcq import AutoClustering, ClusterMapDisplay, describe_clusters

# The mean age and monthly spend on each plan.
PLANS = {
    "student": (21, 15),
    "basic": (68, 40),
    "family": (40, 130),
    "business": (48, 800),
    "travel": (29, 420),
}


def draw_customers(plans, seed):
    rng = np.random.default_rng(seed)
    plan = rng.choice(plans, 600)
    age, spend = np.transpose([PLANS[name] for name in plan])
    return pd.DataFrame(
        {
            "age": rng.normal(age, 2).round(),
            "spend": (spend * rng.lognormal(0, 0.1, len(plan))).round(2),
            "plan": plan,
        }
    )


# %%
# The first fit.
january = draw_customers(["student", "basic", "family", "business"], seed=0)
model = AutoClustering().fit(january)
print(describe_clusters(january, model))

# %%
# Treat the two cheap plans as one segment, and divide the business customers in two.
ids = january.assign(cluster=model.labels_).groupby("plan")["cluster"].first()
model.rename_clusters({ids["student"]: "Low spend", ids["family"]: "Families"})
model.merge_clusters([ids["student"], ids["basic"]])
model.split_cluster(ids["business"], january, n_clusters=2)
print(describe_clusters(january, model))

# %%
# February has other customers, and a new plan. The ids, names and edits persist.
february = draw_customers(list(PLANS), seed=1)
model.set_params(warm_start=True).fit(february)
print(model.changes_)

ClusterMapDisplay.from_estimator(model, february)
plt.show()
