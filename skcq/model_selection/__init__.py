"""Selection of a clusterer's threshold by internal criteria."""

from skcq.model_selection._search import ThresholdSearchCV
from skcq.model_selection._split import NoSplit

__all__ = ["NoSplit", "ThresholdSearchCV"]
