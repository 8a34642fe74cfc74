import numpy as np
import pytest
from tasks.made_tasks import column, homes, load, run_rows, save

from socratic.experiments.delivery.ensemble import blend, choose
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.metrics import METRICS
from socratic.tasks.scoring.sealed_rows import SealedRows

ROWS = homes(500)


def noisy(run, seed, noise=1.0):
    """A submission that knows the truth, apart from noise of its own."""
    random = np.random.default_rng(seed)
    (target,) = run.task.targets

    def predict(row):
        truth = ROWS[int(row["id"]) - 1][target.name]
        if not target.classes:
            return {target.name: float(truth) * np.exp(random.normal(0, noise / 3))}
        odds = np.exp([(truth == each) + random.normal(0, noise) for each in target.classes])
        if METRICS[run.task.metric].takes == "labels":
            return {target.name: target.classes[odds.argmax()]}
        return dict(zip(target.columns, (odds / odds.sum())[-len(target.columns) :], strict=True))

    return run.submit(predict, str(seed))


def blended(run, parts):
    out = run.folder.root / "blend.csv"
    blend(run.task, run.folder.rows / "sample_submission.csv", parts, out)
    scoring.check(run.folder, out)
    return out


CASES = [
    (metric.name, target)
    for metric in METRICS.values()
    for target in (["price"] if metric.takes == "numbers" else ["sold", "city"])
]


@pytest.mark.parametrize(("metric", "target"), CASES)
def test_a_blend_of_independent_errors_beats_each_member_on_both_parts(tmp_path, metric, target):
    run = run_rows(tmp_path, ROWS, target=target, metric=metric)
    files = {number: noisy(run, number, 0.8) for number in range(1, 8)}
    weights = choose(run.folder, files)
    assert 1 < len(weights) <= 5
    assert sum(weights.values()) == pytest.approx(1)
    assert list(weights.values()) == sorted(weights.values(), reverse=True)
    parts = [(files[number], weight) for number, weight in weights.items()]
    backwards = blended(run, parts[::-1]).read_bytes()
    out = blended(run, parts)
    assert out.read_bytes() == backwards

    def gain(file, part):
        rows = SealedRows.load(run.folder, part)
        return rows.value(rows.guesses(file)) * (1 if run.task.maximize else -1)

    best = max(files.values(), key=lambda file: gain(file, "validation"))
    assert gain(out, "validation") > gain(best, "validation")
    assert gain(out, "holdout") > gain(best, "holdout")


@pytest.mark.parametrize(
    ("metric", "target"), [("rmsle", "price"), ("f1", "sold"), ("auc", "sold")]
)
def test_the_best_stays_alone_where_no_blend_beats_it(tmp_path, metric, target):
    run = run_rows(tmp_path, ROWS, target=target, metric=metric)
    good, perfect = noisy(run, 1), noisy(run, 2, noise=0)
    assert choose(run.folder, {4: good, 3: good, 5: good}) == {4: 1}  # As `best` is chosen.
    assert choose(run.folder, {1: good, 2: perfect}) == {2: 1}
    assert choose(run.folder, {}) == {}


def test_the_choice_reads_no_holdout_label_and_keeps_to_its_size(tmp_path):
    run = run_rows(tmp_path, ROWS, target="price", metric="rmse")
    files = {number: noisy(run, number) for number in range(1, 9)}
    (run.folder.sealed / "holdout.npz").unlink()
    assert [len(choose(run.folder, files, most)) for most in (1, 2, 5)] == [1, 2, 5]


@pytest.mark.parametrize(
    ("metric", "target", "cells", "expected"),
    [
        ("rmse", "price", [0, 8, 8], 6),
        ("rmsle", "price", [0, 15, 15], 7),
        ("auc", "sold", [0, 0.8, 0.8], 0.6),
        ("accuracy", "city", ["NA", " köln", "Zürich"], "Zürich"),
    ],
)
def test_a_blend_is_the_weighted_mean_or_vote(tmp_path, metric, target, cells, expected):
    run = run_rows(tmp_path, ROWS, target=target, metric=metric)
    files = [run.submit(lambda _, c=c: {target: c}, str(n)) for n, c in enumerate(cells)]
    (cell,) = set(column(load(blended(run, list(zip(files, [1, 1, 2], strict=True)))), target))
    assert cell == expected or float(cell) == pytest.approx(expected)


def test_a_blend_pairs_rows_by_id_and_has_every_target(tmp_path):
    run = run_rows(tmp_path, ROWS, target="price,size")
    first = run.submit(lambda row: {"price": row["id"], "size": 0})
    second = save(tmp_path / "second.csv", [row | {"size": 4} for row in load(first)[::-1]])
    rows = load(blended(run, [(first, 0.5), (second, 0.5)]))
    assert column(rows, "id") == column(run.table("test"), "id")
    assert all((float(row["price"]), row["size"]) == (float(row["id"]), "2.0") for row in rows)
