from math import e, log, sqrt

import numpy as np
import pytest

from socratic.run.settings import Metric
from socratic.tasks.scoring.metrics import METRICS


def two(chances):
    return np.column_stack([1 - np.array(chances), chances])


@pytest.mark.parametrize(
    ("metric", "truth", "guess", "expected"),
    [
        ("rmse", [1, 2, 3], [2, 2, 6], sqrt(10 / 3)),
        ("mcrmse", [1, 2], [4, 6], sqrt(12.5)),
        ("rmsle", [0, e - 1], [e**2 - 1, e - 1], sqrt(2)),
        ("mae", [1, 2, 3], [2, 2, 6], 4 / 3),
        ("r2", [1, 2, 3], [1, 2, 4], 1 / 2),
        ("accuracy", [0, 1, 2, 2], [0, 1, 1, 2], 3 / 4),
        ("f1", [0, 1, 2, 2], [0, 1, 1, 2], (1 + 2 / 3 + 2 / 3) / 3),
        ("mcc", [1, 1, 1, 0, 0], [1, 1, 0, 0, 1], 1 / 6),
        ("mcc", [1, 0], [1, 1], 0),
        ("auc", [0, 0, 1, 1], two([0.1, 0.4, 0.4, 0.8]), 3.5 / 4),
        ("log_loss", [1, 0], two([0.8, 0.5]), -log(0.4) / 2),
        ("log_loss", [1], two([0.0]), 15 * log(10)),
        ("log_loss", [2], [[0.1, 0.1, 0.2]], log(2)),
    ],
)
def test_a_metric_gives_the_value_worked_out_by_hand(metric, truth, guess, expected):
    measure = METRICS[metric].of(np.array(truth), np.array(guess))
    assert measure(np.ones(len(truth))) == pytest.approx(expected)


def test_every_metric_of_the_settings_exists():
    assert set(METRICS) == set(Metric.__args__)


@pytest.mark.parametrize("classes", [2, 5])
def test_weighted_metrics_agree_with_scikit_learn(classes):
    from sklearn import metrics as sk

    random = np.random.default_rng(classes)
    weights = random.integers(3, size=300).astype(float)
    amounts, labels = random.uniform(0, 9, (2, 300)), random.integers(classes, size=(2, 300))
    chances = random.integers(1, 5, (300, classes))  # With ties.
    chances = chances / chances.sum(axis=1, keepdims=True)
    ranked = chances[:, 1] if classes == 2 else chances
    weighted = {"sample_weight": weights}
    cases = [
        ("rmse", amounts, sk.root_mean_squared_error(*amounts, **weighted)),
        ("rmsle", amounts, sk.root_mean_squared_log_error(*amounts, **weighted)),
        ("mae", amounts, sk.mean_absolute_error(*amounts, **weighted)),
        ("r2", amounts, sk.r2_score(*amounts, **weighted)),
        ("accuracy", labels, sk.accuracy_score(*labels, **weighted)),
        ("f1", labels, sk.f1_score(*labels, average="macro", **weighted)),
        ("mcc", labels, sk.matthews_corrcoef(*labels, **weighted)),
        ("log_loss", (labels[0], chances), sk.log_loss(labels[0], chances, **weighted)),
        (
            "auc",
            (labels[0], chances),
            sk.roc_auc_score(labels[0], ranked, multi_class="ovr", **weighted),
        ),
    ]
    for name, pair, expected in cases:
        assert METRICS[name].of(*pair)(weights) == pytest.approx(expected), name
    pair = labels % 2
    assert METRICS["f1"].of_positive(*pair)(weights) == pytest.approx(
        sk.f1_score(*pair, **weighted)
    )
