import numpy as np

from skcq.inspection._describe.sampling import sample_stratified


def test_sample_includes_every_cluster():
    labels = np.repeat([0, 1, -1, 2], [9000, 3, 900, 97])
    rows = sample_stratified(labels, 100, 5)
    assert len(set(rows)) == len(rows)
    assert np.bincount(labels[rows] + 1).tolist() == [9, 90, 3, 5]
