import shutil

import pytest
from tasks.made_tasks import column, homes, load, run_on, save, without

from socratic.run.folder import RunFolder
from socratic.tasks.sealing import user_format


def kaggle(home, train, test, sample=None, **settings):
    for name, rows in [("train", train), ("test", test), ("sample_submission", sample)]:
        if rows:
            save(home / "task" / f"{name}.csv", rows)
    (home / "task/notes.txt").write_text("Sizes are in feet.")
    return run_on(home / "task", **settings)


def delivered(run, predict):
    user_format.deliver(run.folder, run.submit(predict))
    return load(run.folder.submission)


@pytest.mark.parametrize("first", [1, 500], ids=["colliding ids", "separate ids"])
@pytest.mark.parametrize("refit", [False, True])
def test_the_user_gets_their_own_ids_order_and_format(tmp_path, first, refit):
    test = without(homes(9, first, 1), "price")
    sample = [{"ID": row["id"], "Predicted": 0} for row in test[::-1]]
    run = kaggle(tmp_path, homes(), test, sample)
    shutil.rmtree(tmp_path / "task")
    run.folder = RunFolder(run.folder.root.rename(tmp_path / "moved"))
    data = run.folder.full_data
    file = run.submit(lambda row: {"price": row["size"]}, data=data if refit else None)
    user_format.deliver(run.folder, file)
    expected = [{"ID": row["id"], "Predicted": row["size"]} for row in test[::-1]]
    assert load(run.folder.submission) == expected


def test_the_refit_has_every_labelled_row_and_only_the_users_test_rows(tmp_path):
    test = without(homes(9, 500, 1), "price")
    run = kaggle(tmp_path, homes(), test)
    data = run.folder.full_data
    assert (load(data / "train.csv"), load(data / "test.csv")) == (homes(), test)


def test_without_ids_rows_are_numbered_in_the_users_order(tmp_path):
    test = without(homes(9, 1, 1), "price", "id")
    run = kaggle(tmp_path, without(homes(), "id"), test)
    expected = [{"id": str(n), "price": row["size"]} for n, row in enumerate(test, 1)]
    assert delivered(run, lambda row: {"price": row["size"]}) == expected


def test_an_id_that_only_the_test_file_has_is_kept(tmp_path):
    test = without(homes(9, 500, 1), "price")
    run = kaggle(tmp_path, without(homes(), "id"), test)
    assert column(delivered(run, lambda row: {"price": 1}), "id") == column(test, "id")


def test_a_date_that_keys_the_sample_stays_a_feature(tmp_path):
    rows = [{"day": f"{1900 + n}-01-01", "price": n} for n in range(60)]
    sample = [row | {"price": 0} for row in rows[50:]]
    run = kaggle(tmp_path, rows[:50], without(sample, "price"), sample)
    answers = delivered(run, lambda row: {"price": row["day"][:4]})
    assert answers == [{"day": row["day"], "price": row["day"][:4]} for row in sample]


def test_a_samples_own_row_numbers_are_kept(tmp_path):
    test = without(homes(3, 1, 1), "price", "id")
    sample = [{"ImageId": n, "price": 0} for n in (7, 8, 9)]
    rows = delivered(
        kaggle(tmp_path, without(homes(), "id"), test, sample), lambda r: {"price": r["size"]}
    )
    assert (column(rows, "ImageId"), column(rows, "price")) == (list("789"), column(test, "size"))


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ({"sold": "0.5"}, {"sold": "0.75"}),
        ({"sold": "no"}, {"sold": "yes"}),
        ({"sold_yes": 0, "No": 0}, {"sold_yes": "0.75", "No": "0.25"}),
    ],
)
def test_probabilities_take_the_samples_form(tmp_path, form, expected):
    test = without(homes(1, 500, 1), "sold")
    run = kaggle(tmp_path, homes(), test, [{"id": 500} | form], metric="log_loss")
    assert delivered(run, lambda row: {"sold": 0.75}) == [{"id": "500"} | expected]


def test_a_sample_that_does_not_fit_is_reported_and_every_test_row_answered(tmp_path):
    test = without(homes(9, 500, 1), "price")
    run = kaggle(tmp_path, homes(), test, [{"id": 1, "price": 0}])
    assert run.warned("sample_submission.csv does not fit")
    assert column(delivered(run, lambda row: {"price": 1}), "id") == column(test, "id")
