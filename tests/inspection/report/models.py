"""Test doubles and helpers for reports."""

import json
import re
from types import SimpleNamespace

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin


class FixedClusterer(ClusterMixin, BaseEstimator):
    """A clusterer without `predict`, whose fitted attributes are given."""

    def fit(self, X, y, **attributes):
        self.labels_ = np.asarray(y)
        vars(self).update(attributes)
        return self


def make_changes(*records):
    fields = "change", "before", "after", "size_before", "size_after"
    records = [dict(zip(fields, record, strict=True)) for record in records]
    return SimpleNamespace(records=[SimpleNamespace(**each) for each in records])


def read_embedded_data(report):
    return json.loads(re.search('id="report-data">(.*?)</script>', report.to_html())[1])
