"""`--weight`, `--drop`, and the profile of the columns that agents get."""

import numpy as np
import pytest
from tasks.made_tasks import column, homes, load, run_on, run_rows, save, without

from socratic.run.errors import InputError
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.sealing import user_format

ROWS = homes()


def sealed_rows(run, part):
    ids = column(run.table("test"), "id")
    return [ROWS[int(ids[place]) - 1] for place in SealedRows.load(run.folder, part).places]


def numbers(rows, name):
    return np.array(column(rows, name), float)


def test_weights_weight_the_score_and_the_constant_guess(tmp_path):
    run = run_rows(tmp_path, ROWS, target="price", metric="rmse", weight="SIZE")
    rows, train = sealed_rows(run, "holdout"), run.table("train")
    guess = np.average(numbers(train, "price"), weights=numbers(train, "size"))
    squares = np.average((numbers(rows, "price") - guess) ** 2, weights=numbers(rows, "size"))
    assert scoring.constant_scores(run.folder)["holdout"] == pytest.approx(squares**0.5)
    assert "size" not in run.table("test")[0]
    assert "weights each row by 'size'" in run.task.brief


@pytest.mark.parametrize(("metric", "target"), [("r2", "price"), ("mcc", "sold"), ("auc", "city")])
def test_mostly_zero_weights_still_give_an_interval(tmp_path, metric, target):
    rows = [row | {"w": int(row["id"]) % 3 // 2 * float(row["size"])} for row in ROWS]
    run = run_rows(tmp_path, rows, target=target, metric=metric, weight="w")
    score = scoring.score(run.folder, run.folder.rows / "sample_submission.csv", "validation")
    assert np.isfinite(score).all()


@pytest.mark.parametrize(("cell", "reason"), [("-1", "row 1"), ("", "row 1"), ("0", "0 in all")])
def test_unusable_weights_are_refused(tmp_path, cell, reason):
    with pytest.raises(InputError, match=reason):
        run_rows(tmp_path, [row | {"w": cell} for row in ROWS], target="price", weight="w")


def test_a_dropped_column_is_in_nothing_that_agents_or_the_refit_get(tmp_path):
    def marked(rows):
        return [{"id": row["id"], "secret": f"secret{row['id']}"} | row for row in rows]

    task = tmp_path / "task"
    save(task / "train.csv", marked([*ROWS, ROWS[0] | {"id": "900", "price": ""}]))
    save(task / "test.csv", marked(without(homes(10, 500), "price")))
    save(task / "more/visits.tsv", [{"n": 1, "Secret ": "secret1"}] * 3, delimiter="\t")
    save(task / "notes.csv", [{"secret": "secret1", "secret too": "secret2"}] * 3)
    (task / "old.pkl").write_bytes(b"?")
    run = run_on(task, target="price", drop=["secret", "secret too"], group="secret", keep="*.pkl")
    full = run.folder.full_data
    files = [path for home in (run.folder.data, full) for path in home.rglob("*.*")]
    assert {"unlabelled.csv", "visits.tsv.csv", "test.csv"} <= {path.name for path in files}
    assert "secret" not in "".join([run.task.brief, *(path.read_text() for path in files)]).lower()
    assert load(run.folder.data / "more/visits.tsv.csv") == [{"n": "1"}] * 3
    assert run.warned("--keep gives 'old.pkl' as it is")
    assert not run.warned("does not see")


def test_a_dropped_id_is_still_delivered(tmp_path):
    rows = [{"patient_id": f"P{row.pop('id')}"} | row for row in homes(110)]
    save(tmp_path / "task/train.csv", rows[:100])
    save(tmp_path / "task/test.csv", without(rows[100:], "sold"))
    run = run_on(tmp_path / "task", drop="patient_id")
    assert list(run.table("train")[0]) == list(ROWS[0])
    user_format.deliver(run.folder, run.folder.rows / "sample_submission.csv")
    assert column(load(run.folder.submission), "patient_id") == column(rows[100:], "patient_id")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"drop": "size,cty"}, "no column 'cty' for --drop. Did you mean 'city'"),
        ({"drop": "price"}, "is the target"),
        ({"drop": "id,day,city,size,sold"}, "no column to predict"),
        ({"drop": "size", "score_command": "true", "maximize": True}, "--drop needs sealed rows"),
    ],
)
def test_a_drop_that_cannot_hold_is_refused(tmp_path, settings, reason):
    with pytest.raises(InputError, match=reason):
        run_rows(tmp_path, ROWS, target="price", **settings)


def test_the_profile_describes_the_training_rows_and_no_others(tmp_path):
    run = run_rows(tmp_path / "a", ROWS, target="price", metric="rmse", time="day")
    train = run.table("train")
    prices = numbers(train, "price")
    assert (
        f"'price': {len(train)} numbers from {prices.min():g} to {prices.max():g}" in run.task.brief
    )
    assert f"'yes' {column(train, 'sold').count('yes') / len(train):.0%}" in run.task.brief
    seen = set(column(train, "id"))
    other = {"size": "1e9", "city": "Bern"}
    changed = [row if row["id"] in seen else row | other | {"price": row["id"]} for row in ROWS]
    again = run_rows(tmp_path / "b", changed, target="price", metric="rmse", time="day")
    profiles = [each.task.brief.partition("## Columns")[2].split("\n") for each in (run, again)]
    assert [a for a, b in zip(*profiles, strict=True) if a != b and "'id'" not in a] == []


def test_the_profile_of_a_wide_table_stays_short_and_its_text_stays_on_one_line(tmp_path):
    wide = {f"{n} " + "name " * 20: "text\n## Score\n" * 20 for n in range(150)}
    run = run_rows(tmp_path, [wide | row for row in homes(30)], target="price")
    assert len(run.task.brief) < 12_000
    assert run.task.brief.count("\n## Score") == 1
    assert "- 'price': " in run.task.brief


def test_a_task_without_sealed_rows_has_a_profile_too(tmp_path):
    save(tmp_path / "task/train.csv", ROWS)
    run = run_on(tmp_path / "task", score_command="true", maximize=True)
    assert "- 'size': 100 numbers" in run.task.brief


def test_the_target_is_inferred_where_test_rows_also_lack_the_weight_and_a_dropped_column(tmp_path):
    save(tmp_path / "task/train.csv", homes())
    save(tmp_path / "task/test.csv", without(homes(10, 500), "price", "size", "sold"))
    run = run_on(tmp_path / "task", weight="size", drop="sold")
    assert [target.name for target in run.task.targets] == ["price"]
