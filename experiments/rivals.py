"""The six combiners that a user would pick instead. Each takes (members, rows, classes) probabilities."""

import warnings
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
from ensembles import Array, softmax
from sklearn.linear_model import LogisticRegressionCV  # type: ignore[import-untyped]

Predict = Callable[[Array], Array]


def logs(members: Array) -> Array:
    return np.asarray(np.log(members + 1e-6))


def side_by_side(members: Array) -> Array:
    return np.concatenate(list(members), axis=1)


def average(_fit: Array, _labels: Array) -> Predict:
    return lambda members: members.mean(0)


def log_average(_fit: Array, _labels: Array) -> Predict:
    return lambda members: softmax(logs(members).mean(0))


def greedy_selection(fit: Array, labels: Array) -> Predict:
    """Caruana's: 50 picks with replacement, each the one that most lowers the average's log loss."""
    of_label = fit[:, np.arange(len(labels)), labels]
    picks = np.zeros(len(fit))
    for count in range(1, 51):
        picks[np.log(((picks @ of_label + of_label) / count).clip(1e-15)).mean(1).argmax()] += 1
    return lambda members: np.tensordot(picks / picks.sum(), members, 1)


def stacked(classifier: Any, inputs: Callable[[Array], Array]) -> Predict:
    def predict(members: Array) -> Array:
        probabilities = np.zeros(members.shape[1:])
        probabilities[:, classifier.classes_] = classifier.predict_proba(inputs(members))
        return probabilities

    return predict


def logistic(fit: Array, labels: Array, inputs: Callable[[Array], Array]) -> Predict:
    classifier = LogisticRegressionCV(Cs=[0.1, 1, 10], cv=3, scoring="neg_log_loss", max_iter=300)
    # It warns when it stops at 300 iterations, and of classes with fewer rows than folds.
    with warnings.catch_warnings(action="ignore"):
        return stacked(classifier.fit(inputs(fit), labels), inputs)


def logistic_on_p(fit: Array, labels: Array) -> Predict:
    return logistic(fit, labels, side_by_side)


def logistic_on_log_p(fit: Array, labels: Array) -> Predict:
    return logistic(fit, labels, lambda members: side_by_side(logs(members)) / 10)


def boosted_trees(fit: Array, labels: Array) -> Predict:
    """Stopped early on the last fifth of the rows."""
    classes, inputs, cut = fit.shape[2], side_by_side(fit), len(labels) * 4 // 5
    options = {"num_leaves": 8, "learning_rate": 0.05, "feature_fraction": 0.3, "lambda_l2": 1, "verbose": -1}
    booster = lightgbm.train(
        options | {"objective": "multiclass", "num_class": classes},
        lightgbm.Dataset(inputs[:cut], labels[:cut]),
        num_boost_round=500,
        valid_sets=[lightgbm.Dataset(inputs[cut:], labels[cut:])],
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
    )
    return lambda members: np.asarray(booster.predict(side_by_side(members)))


RIVALS: dict[str, Callable[[Array, Array], Predict]] = {
    "average": average,
    "log average": log_average,
    "greedy selection": greedy_selection,
    "logistic on p": logistic_on_p,
    "logistic on log p": logistic_on_log_p,
    "LightGBM": boosted_trees,
}
