"""Train the rankers and the verdict model, and report their out-of-fold quality."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import skcq
from skcq._auto.ranker import judge_structure
from tests.training.examples import load_example
from tests.training.models import fit_rankers, fit_verdict, rank_example
from tests.training.public_data import CORPORA
from tests.training.tasks import list_evaluation_tasks, list_training_tasks

PREPARED_FAMILIES = ["search results", "tf-idf", "embeddings", "drawn", "measured"]


def load_examples(tasks, cache_directory, n_jobs):
    jobs = (delayed(load_example)(task, cache_directory) for task in tasks)
    return [example for example in Parallel(n_jobs)(jobs) if example is not None]


def train_models(examples, output_directory):
    rankers = fit_rankers(examples)
    models = rankers | {"verdict": fit_verdict(examples, rankers)}
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, ensemble in models.items():
        np.savez_compressed(output_directory / f"{name}.npz", **ensemble._asdict())
    return models


def assign_folds(examples, n_folds):
    """Deal the sources to the folds in turn, so that each has some of each kind."""
    kinds = {
        each.source: each.family.split()[0]
        for each in examples
        if each.family not in ("null", "large")
    }
    kinds |= dict.fromkeys(["ambient", "reddit_titles", *CORPORA], "text")
    sources = sorted(kinds, key=lambda source: (kinds[source], source))
    return {source: index % n_folds for index, source in enumerate(sources)}


def score_examples(examples, models):
    records = []
    for example in examples:
        ranking = rank_example(example, models)
        structure = judge_structure(example.features, ranking, models)
        ari = 0.0 if structure == "none" else example.aris[ranking.best]
        records.append((example.family, ari, example.aris.max(), structure == "none"))
    return pd.DataFrame(records, columns=["family", "ARI", "best in pool", "none"])


def print_scores(title, scores):
    means = scores.groupby("family", sort=False).mean()
    means.loc["mean of prepared"] = means.loc[PREPARED_FAMILIES].mean()
    print(title, means.round(3).to_string(), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the public data sets")
    parser.add_argument("--cache", type=Path, help="keeps the pools between runs")
    parser.add_argument(
        "--output", type=Path, default=Path(skcq.__file__).parent / "_auto" / "weights"
    )
    parser.add_argument(
        "--folds",
        type=int,
        default=0,
        help="cross-validate by source, and write models to OUTPUT/foldN",
    )
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    cache = options.cache or Path(tempfile.mkdtemp())
    cache.mkdir(exist_ok=True)
    training = load_examples(
        list_training_tasks(options.data_directory), cache, options.jobs
    )
    evaluation = load_examples(
        list_evaluation_tasks(options.data_directory), cache, options.jobs
    )
    if not options.folds:
        print_scores(
            "In sample",
            score_examples(evaluation, train_models(training, options.output)),
        )
        return
    scores = []
    folds = assign_folds(training, options.folds)
    for fold in range(options.folds):
        included = [each for each in training if folds.get(each.source) != fold]
        held_out = [each for each in evaluation if folds[each.source] == fold]
        scores.append(
            score_examples(
                held_out, train_models(included, options.output / f"fold{fold}")
            )
        )
    print_scores("Out of fold", pd.concat(scores))


if __name__ == "__main__":
    main()
