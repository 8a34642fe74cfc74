"""Labels in a table of their own, beside a train table that lacks them."""

import pytest
from tasks.made_tasks import column, homes, load, run_on, save, without
from tasks.test_downloads import zipped
from tasks.test_folders import visible

from socratic.run.errors import InputError
from socratic.tasks.scoring import score as scoring
from socratic.tasks.sealing import user_format


def kaggle(home, train, labels=None):
    save(home / "train.csv", train)
    save(home / "test.csv", without(homes(9, 200), "price"))
    save(home / "sample_submission.csv", [{"id": 200 + n, "price": 0} for n in range(9)])
    if labels:
        save(home / "train_labels.csv", labels)
    return home


@pytest.mark.parametrize("target", ["price", None])
@pytest.mark.parametrize("keyed", [True, False])
def test_labels_are_joined_to_the_train_table(tmp_path, target, keyed):
    labels = [{"price": row["price"]} for row in homes()]
    if keyed:
        labels = [{"id": f"{row['id']}.0", "price": row["price"]} for row in homes()][::-1]
    apart = kaggle(tmp_path / "apart", without(homes(), "price"), labels)
    save(apart / "test_labels.csv", [{"id": 200 + n, "price": n} for n in range(9)])
    (apart / "train_labels.pkl").write_text("The labels again.")
    run, whole = run_on(apart, target=target), run_on(kaggle(tmp_path / "whole", homes()))
    assert visible(run) == visible(whole)
    assert [run.table(n) for n in ("train", "test")] == [whole.table(n) for n in ("train", "test")]
    assert str(apart / "train_labels.csv") in run.task.hidden
    assert run.warned("paired in order") != keyed


def test_rows_and_labels_without_a_partner_are_counted(tmp_path):
    labels = [{"id": row["id"], "price": row["price"]} for row in homes(100, 4)]
    run = run_on(kaggle(tmp_path / "task", without(homes(), "price"), labels))
    assert sorted(column(run.table("unlabelled"), "id")) == ["1", "2", "3"]
    assert run.warned("3 rows of train_labels.csv have no row")


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([{"price": 1}], "share no column"),
        ([{"id": "x", "price": 1}], "does not pair"),
        ([{"id": 1, "price": 1}, {"id": 1, "price": 2}], "does not pair"),
    ],
)
def test_labels_that_cannot_be_paired_are_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        run_on(kaggle(tmp_path / "task", without(homes(), "price"), labels))


@pytest.mark.parametrize("ordered", [False, True])
def test_with_several_rows_a_label_train_and_test_are_side_tables(tmp_path, ordered):
    prices = column(homes(), "price")
    prices = sorted(prices, key=float) if ordered else prices  # Then the ids are replaced.
    labels = [{"id": n, "price": price} for n, price in enumerate(prices, 1)]
    task = kaggle(tmp_path / "task", [{"id": r["id"], "x": r["price"]} for r in labels] * 2, labels)
    save(task / "test.csv", [{"id": 200 + n, "x": n} for n in range(9)] * 2)
    run = run_on(zipped(task), keep="train.csv")  # Its x is the label.
    x = {row["id"]: row["x"] for row in run.table("train_rows") + run.table("test_rows")}
    submission = run.submit(lambda row: {"price": x[row["id"]]})
    assert scoring.score(run.folder, submission, "holdout").value == 0
    user_format.deliver(run.folder, submission)
    assert load(run.folder.submission) == [{"id": str(200 + n), "price": str(n)} for n in range(9)]
