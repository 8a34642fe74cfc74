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
    (old,) = check.measured_at(list(range(400)))
    assert check.fault([old], [old + random.normal(size=400)], 3) is None
    assert "unrelated" in check.fault([old], [random.permutation(old)], 3)
    assert "same for every row" in check.fault([old], [np.zeros(400)], 3)
    assert "own error" in check.fault([old], [old + 10], 3)


def test_one_changed_label_passes_and_all_changed_do_not(agreement):
    check = agreement("high", "accuracy", lambda r: {"high": "yes" if float(r["x"]) > 0 else "no"})
    (old,) = check.measured_at(list(range(50)))
    assert check.fault([old[:1]], [1 - old[:1]], 3) is None
    assert check.fault([old], [1 - old], 3)


def test_a_placeholder_does_not_pass_for_a_model_of_a_rare_class(agreement):
    check = agreement("rare", "f1", lambda r: {"rare": "yes" if float(r["x"]) > 1.8 else "no"})
    (old,) = check.measured_at(list(range(400)))
    assert 0.02 < old.mean() < 0.05
    assert "unrelated" in check.fault([old], [np.zeros_like(old)], 3)
    assert "unrelated" in check.fault([old], [old[::-1]], 3)
    fewer = old * (old.cumsum() % 3 > 0)
    assert check.fault([old], [fewer], 3) is None


def test_a_row_alone_may_move_only_as_far_as_the_models_own_randomness(agreement):
    check, random = agreement("y", "rmse", lambda row: {"y": row["x"]}), np.random.default_rng(1)
    (old,) = check.measured_at(list(range(200)))
    row = check.least_typical([old])
    assert row == np.abs(old - old.mean()).argmax()
    assert check.single_row_fault([old], [old], row, [old[[row]] + 1e-5]) is None
    assert "among others" in check.single_row_fault([old], [old], row, [old[[row]] + 0.3])
    noisy = old + random.normal(0, 0.2, 200)
    assert check.single_row_fault([old], [noisy], row, [noisy[[row]] + 0.3]) is None
