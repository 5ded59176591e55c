"""Fit an `Ensemble` by minibatch gradient descent (AdamW), with any loss."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from skcq._auto.network import Ensemble


class Settings(NamedTuple):
    hidden_sizes: tuple
    n_members: int
    n_epochs: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    # The standard deviation of the noise that is added to the standardized inputs.
    input_noise: float


def compute_gradients(parameters, X, compute_output_gradient):
    """Backpropagate through one member; `parameters` alternates weights and biases."""
    weights = parameters[::2]
    activations = [X]
    for weight, bias in zip(weights[:-1], parameters[1:-1:2], strict=True):
        activations.append(np.maximum(activations[-1] @ weight + bias, 0))
    delta = compute_output_gradient(
        activations[-1] @ weights[-1] + parameters[-1]
    ).astype(X.dtype)
    gradients = []
    for weight, activation in zip(weights[::-1], activations[::-1], strict=True):
        gradients[:0] = activation.T @ delta, delta.sum(axis=0, keepdims=True)
        if activation is not X:
            delta = delta @ weight.T * (activation > 0)
    return gradients


def _fit_member(groups, n_outputs, compute_loss_gradient, settings, rng):
    parameters = []
    for n_in, n_out in pairwise(
        [groups[0].shape[1], *settings.hidden_sizes, n_outputs]
    ):
        deviation = (0.1 if n_out == n_outputs else 1) / np.sqrt(n_in)
        parameters.append(rng.normal(0, deviation, (n_in, n_out)).astype(np.float32))
        parameters.append(np.zeros((1, n_out), np.float32))
    momenta = [np.zeros_like(each) for each in parameters]
    variances = [np.zeros_like(each) for each in parameters]
    batches = [
        batch
        for _ in range(settings.n_epochs)
        for batch in np.array_split(
            rng.permutation(len(groups)), -(-len(groups) // settings.batch_size)
        )
    ]
    for step, batch in enumerate(batches, 1):
        X = np.vstack([groups[index] for index in batch])
        # All rows of a group get the same noise, which preserves their differences.
        noise = settings.input_noise * rng.standard_normal(
            (len(batch), X.shape[1]), np.float32
        )
        X += noise.repeat([len(groups[index]) for index in batch], axis=0)
        gradients = compute_gradients(
            parameters, X, partial(compute_loss_gradient, batch)
        )
        rate = settings.learning_rate * min(step / 50, 1 - step / (len(batches) + 1))
        for parameter, gradient, momentum, variance in zip(
            parameters, gradients, momenta, variances, strict=True
        ):
            momentum += 0.1 * (gradient - momentum)
            variance += 0.01 * (gradient**2 - variance)
            update = momentum / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
            parameter -= rate * (update + settings.weight_decay * parameter)
    return parameters


# With more threads, BLAS is no faster on small batches, and may round differently.
@threadpool_limits.wrap(limits=1)
def fit_ensemble(inputs, n_outputs, compute_loss_gradient, settings):
    """Fit to `inputs`, a list with one dict of feature arrays for each task.

    `compute_loss_gradient(batch, outputs)` gets the indices of some tasks and the
    outputs for their concatenated rows, and returns the loss gradient in those.
    """
    names = list(inputs[0])
    groups = [
        np.column_stack([each[name] for name in names]).astype(np.float32)
        for each in inputs
    ]
    sample = np.vstack([group[::4] for group in groups])
    lower, upper = np.quantile(sample, [0.001, 0.999], axis=0).astype(np.float32)
    sample = sample.clip(lower, upper)
    # The second term keeps a rare indicator from dominating the other inputs.
    scale = np.maximum(sample.std(axis=0), (upper - lower) / 8) + 1e-6
    ensemble = Ensemble(
        np.array(names), lower, upper, sample.mean(axis=0), scale, *[None] * 6
    )
    groups = [ensemble.standardize_inputs(group) for group in groups]
    members = [
        _fit_member(
            groups,
            n_outputs,
            compute_loss_gradient,
            settings,
            np.random.default_rng(seed),
        )
        for seed in range(settings.n_members)
    ]
    return Ensemble(*ensemble[:5], *map(np.stack, zip(*members, strict=True)))
