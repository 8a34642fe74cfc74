"""What the baseline's script learns. It runs in this process, on tables sealed as a run's are."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from socratic import Settings
from socratic.agents.run import Run
from socratic.experiments.baseline import fit, script
from socratic.experiments.scorers import prepare_task
from socratic.tasks.scoring import score as scoring

pytestmark = pytest.mark.filterwarnings("ignore")  # As the script does.
ROWS = 200
DRAW = np.random.default_rng(0)
X, NOISE, COIN = DRAW.normal(size=ROWS), DRAW.normal(size=ROWS) / 10, DRAW.random(ROWS) < 0.5
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(DRAW.integers(0, 700, ROWS), "D")


def share_of_error_left(columns, *, seconds=60, **settings):
    """On the validation rows, against a constant guess."""
    pd.DataFrame(columns).to_csv("table.csv", index=False)
    values = {"target": "y", "metric": "rmse", "split": "random", "keep": list(columns)} | settings
    run = Run(Settings(out=str(Path("run").absolute()), **values))
    prepare_task(Path("table.csv").absolute(), run)
    Path("data").mkdir()
    Path("data/train.csv").symlink_to(run.folder.data / "train.csv")
    Path("data/test.csv").symlink_to(run.folder.rows / "test.csv")
    task = fit.describe(run, fit.input_columns(run)) | {"seconds": seconds}
    script.fit(task)
    script.predict(task)
    ours = scoring.score(run.folder, Path("submission.csv"), "validation").value
    constant, perfect = scoring.constant_scores(run.folder)["validation"], int(run.task.maximize)
    return (ours - perfect) / (constant - perfect)


@pytest.fixture(autouse=True)
def two_folds(monkeypatch):
    monkeypatch.setattr(script, "MOST_FOLDS", 2)


@pytest.fixture
def two_models(monkeypatch):
    """The other models take the same inputs, and most of the time."""
    whole = script.portfolio
    monkeypatch.setattr(
        script, "portfolio", lambda *args: {n: whole(*args)[n] for n in ("booster", "linear")}
    )


REVIEWS = [
    f"parcel {n} was {'fine' if good else 'broken'} on arrival" for n, good in enumerate(COIN)
]
KINDS = {
    "numbers with gaps and words": (
        np.where(COIN, X.astype(str), DRAW.choice(["", "NA"], ROWS)),
        COIN,
    ),
    "categories that pandas would misread": (np.where(COIN, "None", "NA"), COIN),
    "codes": (np.where(COIN, "007", "7"), COIN),
    "dates with the day first": (DAYS.strftime("%d.%m.%Y"), DAYS.day_of_week > 3),
    "dates with a zone": (DAYS.strftime("%Y-%m-%dT12:00:00+02:00"), DAYS.day_of_week > 3),
    "free text": (REVIEWS, COIN),
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_learns_from_each_kind_of_column(kind, two_models):
    cells, signal = KINDS[kind]
    assert share_of_error_left({"c": cells, "other": X[::-1], "y": signal + NOISE}) < 0.4


SIZES = np.array(["small", "middle", "large"])[np.digitize(X, [-0.5, 0.5])]
TARGETS = {
    "rmsle": np.exp(X + NOISE),
    "mae": X + NOISE,
    "r2": X + NOISE,
    "accuracy": SIZES,
    "f1": np.where(X > 1, "yes", "no"),
    "mcc": SIZES,
    "auc": X + NOISE > 0,
}


@pytest.mark.parametrize("metric", TARGETS)
def test_it_answers_in_the_form_of_each_metric(metric, two_models):
    assert share_of_error_left({"x": X, "y": TARGETS[metric]}, metric=metric) < 0.3


def test_every_model_takes_several_targets(capsys):
    assert (
        share_of_error_left({"x": X, "y": np.exp(X), "z": -X}, target="y,z", metric="mcrmse") < 0.4
    )
    assert "left out" not in capsys.readouterr().out


def test_a_rare_class_has_a_probability_too(capsys):
    labels = np.where(np.arange(ROWS) < 3, "rare", SIZES)
    assert share_of_error_left({"x": X, "y": labels}, metric="log_loss") < 0.6
    assert "left out" not in capsys.readouterr().out


def test_heavy_rows_count_for_more(two_models):
    columns = {"x": X, "w": np.where(COIN, 1000, 1), "y": np.where(COIN, X, -X)}
    assert share_of_error_left(columns, weight="w") < 0.4


def test_a_target_that_was_never_negative_gets_no_negative_answer():
    assert share_of_error_left({"x": X, "y": (X + NOISE).clip(0)}) < 0.4
    assert pd.read_csv("submission.csv").y.min() == 0


def test_the_blend_leaves_out_noise_and_makes_a_timid_model_bolder():
    rows = script.Rows(X, X, X, X, y=X, weights=np.ones(ROWS))
    guesses = np.array([0.8 * X, 10 * NOISE])[:, :, None]
    timid, noise = script.best_weights(guesses, rows, mean=0, absolute=False)
    assert 1 < timid < 1.25 and noise < 0.1


def test_folds_follow_the_split():
    table = pd.DataFrame({"t": DAYS.strftime("%Y-%m-%d"), "g": np.arange(ROWS) // 4})
    by_group = script.fold_numbers(table, {"time": None, "group": ["g"]}, X)
    assert (pd.Series(by_group).groupby(table.g).nunique() == 1).all() and len(set(by_group)) == 5
    column = {"name": "t", "kind": "date", "format": "%Y-%m-%d", "day_first": False}
    by_time = script.fold_numbers(table, {"time": column, "group": []}, X)
    assert (np.diff(by_time[DAYS.argsort()]) >= 0).all() and len(set(by_time)) == 5


def test_with_no_time_it_still_gives_a_model(capsys):
    assert share_of_error_left({"x": X, "y": X + NOISE}, seconds=0) < 1
    assert capsys.readouterr().out.count("no time for it") == 6


def test_without_openmp_it_names_the_cure(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.delitem(sys.modules, "lightgbm")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SystemExit, match="brew install libomp"):
        runpy.run_path(str(fit.SCRIPT))
