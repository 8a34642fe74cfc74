import numpy as np
import pytest
from tasks.made_tasks import run_on, save

from socratic.experiments.agreement import Agreement


@pytest.fixture
def agreement(tmp_path):
    def of(target, metric, predict):
        run = run_on(save(tmp_path / "homes.csv", rows), target=target, metric=metric, keep="x")
        return Agreement(run.folder, run.submit(predict), ["validation", "holdout"])

    random = np.random.default_rng(0)
    rows = [
        {"id": n, "x": x, "y": x + random.normal(), "high": "yes" if x > 0 else "no"}
        | {"rare": "yes" if x > 1.9 else "no"}
        for n, x in enumerate(random.normal(size=1000))
    ]
    return of


def test_a_weak_models_predictions_may_move_but_not_come_loose_from_their_rows(agreement):
    check, random = agreement("y", "rmse", lambda row: {"y": row["x"]}), np.random.default_rng(1)
    old = check.measured[0][:400]
    assert check.refit_fault([old], [old + random.normal(size=400)]) is None
    assert "unrelated" in check.refit_fault([old], [random.permutation(old)])
    assert "same for every row" in check.refit_fault([old], [np.zeros(400)])
    assert "own error" in check.refit_fault([old], [old + 10])


def test_one_changed_label_passes_and_all_changed_do_not(agreement):
    check = agreement("high", "accuracy", lambda r: {"high": "yes" if float(r["x"]) > 0 else "no"})
    old = check.measured[0][:50]
    assert check.refit_fault([old[:1]], [1 - old[:1]]) is None
    assert check.refit_fault([old], [1 - old])


def test_a_placeholder_does_not_pass_for_a_model_of_a_rare_class(agreement):
    check = agreement("rare", "f1", lambda r: {"rare": "yes" if float(r["x"]) > 1.8 else "no"})
    old = check.measured[0][:400]
    assert 0.02 < old.mean() < 0.05
    assert "unrelated" in check.refit_fault([old], [np.zeros_like(old)])
    assert "unrelated" in check.refit_fault([old], [old[::-1]])
    fewer = old * (old.cumsum() % 3 > 0)
    assert check.refit_fault([old], [fewer]) is None
