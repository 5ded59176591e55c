"""The targets and losses of the ranker and of the verdict model."""

import numpy as np
from scipy.special import expit

from skcq._auto.ranker import (
    TEMPERATURE,
    build_ranker_inputs,
    build_verdict_inputs,
    rank_candidates,
    uses_cosine_ranker,
)
from tests.training.fitting import Settings, fit_ensemble
from tests.training.inputs import is_cosine_input, is_general_input

GENERAL_SETTINGS = Settings(
    hidden_sizes=(64, 32),
    n_members=6,
    n_epochs=14,
    batch_size=16,
    learning_rate=0.003,
    weight_decay=0.2,
    input_noise=0.15,
)
COSINE_SETTINGS = GENERAL_SETTINGS._replace(input_noise=0.3)
VERDICT_SETTINGS = Settings(
    hidden_sizes=(48, 16),
    n_members=5,
    n_epochs=40,
    batch_size=64,
    learning_rate=0.003,
    weight_decay=0.2,
    input_noise=0.1,
)
# The weights of the tasks by family. Large tasks are few, because they are expensive.
_TASK_WEIGHTS = {
    "generated": 1,
    "null": 0.3,
    "large": 8,
    "reduced": 0.5,
    "measured": 4,
    "raw": 4,
}
_RESAMPLED_TASK_WEIGHT = 2
# Below this ARI, no candidate has found the classes.
_MIN_BEST_ARI = 0.15
# The targets of these generators are segments, which are never "clear".
_CONTINUA = ("make_continuum", "make_panel")


def _find_segmentations(example):
    """Return a mask of the k-means partitions into 3 or 4 clusters."""
    features = example.features
    counts = np.exp(features["log_n_clusters"]).round()
    return (features["from_kmeans"] > 0) & np.isin(counts, [3, 4])


def _has_target(example):
    if example.family == "null":
        return _find_segmentations(example).any()
    return example.aris.max() >= _MIN_BEST_ARI


def _compute_targets(example):
    """Score candidates by the true classes or, for null data, by a few segments."""
    if example.family == "null":
        qualities = example.similarities[_find_segmentations(example)].max(axis=0)
        return np.maximum(qualities, 0).astype(float)
    qualities = np.maximum(example.aris, 0)
    if example.family == "generated":
        qualities = qualities * (0.55 + 0.45 * example.jaccards)
    return qualities / qualities.max()


def _compute_task_weight(example):
    kind = example.family.split()[0]
    weight = _TASK_WEIGHTS.get(kind, _RESAMPLED_TASK_WEIGHT)
    if kind == "null":
        return weight
    features = example.features
    n_rows = np.exp(features["data_log_rows"][0])
    if kind not in _TASK_WEIGHTS and uses_cosine_ranker(features) and n_rows > 500:
        # Most subsets have few rows and classes, unlike the corpora that users cluster.
        n_clusters = np.exp(features["log_n_clusters"][example.aris.argmax()])
        weight *= np.clip(n_clusters / 8, 0.25, 2) * np.clip(n_rows / 800, 1, 2)
    return weight * np.sqrt(example.aris.max())


def _compute_softmax(values, temperature):
    exponentials = np.exp((values - values.max()) / temperature)
    return exponentials / exponentials.sum()


def compute_ranking_gradient(scores, targets, similarities):
    """Return the gradient, in the scores of one pool, of the sum of four losses.

    They are the squared error of the scores, their softmax cross-entropy, the squared
    error of the consensus, and minus the target of a soft choice by consensus.
    """
    probabilities = _compute_softmax(scores, TEMPERATURE)
    consensus = similarities @ probabilities
    emphasis = targets + 0.2
    choice = _compute_softmax(consensus, 0.05)
    by_consensus = 2 * emphasis * (consensus - targets) / emphasis.sum()
    by_consensus -= 2 * choice * (targets - choice @ targets)
    by_probability = similarities @ by_consensus
    by_logit = probabilities * (by_probability - probabilities @ by_probability)
    by_logit += 0.005 * (probabilities - _compute_softmax(targets, 0.04))
    return 2 * (scores - targets) / len(scores) + by_logit / TEMPERATURE


def _fit_ranker(examples, is_input, settings):
    """Fit each candidate's ARI as a fraction of the best in its pool."""
    examples = list(filter(_has_target, examples))
    targets = [_compute_targets(example) for example in examples]
    similarities = [each.similarities.astype(np.float32) for each in examples]
    task_weights = list(map(_compute_task_weight, examples))

    def compute_loss_gradient(batch, outputs):
        ends = np.cumsum([len(targets[index]) for index in batch])
        gradients = [
            task_weights[index]
            * compute_ranking_gradient(scores, targets[index], similarities[index])
            for index, scores in zip(
                batch, np.split(outputs[:, 0], ends[:-1]), strict=True
            )
        ]
        return np.concatenate(gradients)[:, None] / len(batch)

    inputs = [
        {
            name: values
            for name, values in build_ranker_inputs(each.features, matrix).items()
            if is_input(name)
        }
        for each, matrix in zip(examples, similarities, strict=True)
    ]
    return fit_ensemble(inputs, 1, compute_loss_gradient, settings)


def fit_rankers(examples):
    """Return both rankers, each fitted to the examples that it would score."""
    cosine = [each for each in examples if uses_cosine_ranker(each.features)]
    general = [each for each in examples if not uses_cosine_ranker(each.features)]
    return {
        "general_ranker": _fit_ranker(general, is_general_input, GENERAL_SETTINGS),
        "cosine_ranker": _fit_ranker(cosine, is_cosine_input, COSINE_SETTINGS),
    }


def rank_example(example, models):
    return rank_candidates(example.features, example.similarities.astype(float), models)


def fit_verdict(examples, rankers, settings=VERDICT_SETTINGS):
    """Predict whether the data is null, and whether the winner recovers its classes."""
    # Generated classes that no candidate finds are neither null data nor structure.
    examples = [
        each
        for each in examples
        if each.family != "generated" or each.aris.max() >= 0.4
    ]
    rankings = [rank_example(example, rankers) for example in examples]
    targets = np.array(
        [
            (True, False)
            if each.family == "null"
            else (
                False,
                each.aris[ranking.best] >= 0.8 and each.source not in _CONTINUA,
            )
            for each, ranking in zip(examples, rankings, strict=True)
        ]
    )
    inputs = [
        build_verdict_inputs(each.features, ranking)
        for each, ranking in zip(examples, rankings, strict=True)
    ]
    return fit_ensemble(
        inputs,
        2,
        lambda batch, logits: (expit(logits) - targets[batch]) / len(batch),
        settings,
    )
