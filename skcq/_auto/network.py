"""An ensemble of small neural networks, stored as plain arrays."""

from typing import NamedTuple

import numpy as np

from skcq._auto.features.base import Features


class Ensemble(NamedTuple):
    """Multilayer perceptrons with two hidden ReLU layers, whose outputs are averaged.

    The first axis of each weight and bias is the member. Inputs are clipped to their
    range in training, so that nothing is extrapolated, and then standardized.
    """

    feature_names: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    weights_1: np.ndarray
    biases_1: np.ndarray
    weights_2: np.ndarray
    biases_2: np.ndarray
    weights_3: np.ndarray
    biases_3: np.ndarray

    def standardize_inputs(self, X: np.ndarray) -> np.ndarray:
        return (np.clip(X, self.lower, self.upper) - self.mean) / self.scale

    def predict_outputs(self, features: Features) -> np.ndarray:
        """Return an array of shape (n_samples, n_outputs)."""
        X = np.column_stack([features[name] for name in self.feature_names.tolist()])
        hidden = np.maximum(
            self.standardize_inputs(X) @ self.weights_1 + self.biases_1, 0
        )
        hidden = np.maximum(hidden @ self.weights_2 + self.biases_2, 0)
        return (hidden @ self.weights_3 + self.biases_3).mean(axis=0)
