"""
How do I hand the segments on?
==============================

A report for colleagues without Python, and a SQL expression for the data warehouse. The
customers are generated, and none of them exists.
"""

import sqlite3
import sys
from pathlib import Path

import pandas as pd

from skcq import AutoClustering, ClusterReport, extract_rules

customers = pd.read_csv(Path(sys.argv[0]).parent / "data" / "customers.csv")
model = AutoClustering().fit(customers)

# %%
# The report is interactive. ``report.write_html(path)`` saves it as one file.
report = ClusterReport(model, customers, title="Customer segments")
report  # noqa: B018

# %%
# A few rules over the raw columns reproduce the segments.
rules = extract_rules(customers, model.labels_)
print(rules)

# %%
# In a database, they give the same labels as ``rules.predict``.
connection = sqlite3.connect(":memory:")
customers.to_sql("customers", connection)
query = f"SELECT {rules.to_sql(dialect='sqlite')} AS segment FROM customers"
segments = pd.read_sql(query, connection)["segment"]
connection.close()
print(query)
print("Equal to predict:", (segments == rules.predict(customers)).all())
