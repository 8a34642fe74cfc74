import numpy as np
import pytest
from tasks.made_tasks import homes, load, run_rows, save

from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.score import InvalidSubmission


@pytest.fixture
def run(tmp_path):
    return run_rows(tmp_path, homes(), target="price", metric="rmsle")


def prices(row):
    return float(homes()[int(row["id"]) - 1]["price"])


def validation(run, predict):
    return scoring.score(run.folder, run.submit(predict), "validation")


def test_the_two_parts_together_score_every_sealed_row_once(tmp_path):
    run = run_rows(tmp_path, homes(), target="price", metric="mae")
    file = run.submit(lambda row: {"price": 0})
    values = [scoring.score(run.folder, file, part).value for part in ("validation", "holdout")]
    assert values[0] != values[1]
    assert np.mean(values) == pytest.approx(np.mean([prices(row) for row in run.table("test")]))


def test_order_and_spelling_of_rows_and_columns_never_matter(run):
    file = run.submit(lambda row: {"price": row["size"]})
    other = [{" PRICE": row["price"], "Id": row["id"] + ".0"} for row in load(file)[::-1]]
    other = save(file.with_name("other.csv"), other, "utf-8-sig")
    score = scoring.score(run.folder, file, "validation")
    assert scoring.score(run.folder, other, "validation") == score
    assert score.low < score.value < score.high
    assert {type(each) for each in score} == {float}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rows: rows[1:], "1 missing"),
        (lambda rows: [*rows, {"id": "999", "price": 1}], "1 extra.*'999'"),
        (lambda rows: [*rows, rows[0]], "1 repeated"),
        (lambda rows: [rows[1], *rows[1:]], "missing.*repeated"),
        (lambda rows: rows * 30, "far more rows"),
        (lambda rows: [{"id": row["id"], "guess": 1} for row in rows], "lacks 'price'"),
        (lambda rows: [{"": 0} | row for row in rows], "index=False"),
        *[
            (lambda rows, cell=cell: [rows[0] | {"price": cell}, *rows[1:]], reason)
            for cell, reason in [
                *[(cell, "NaN") for cell in ("", "nan", "inf", "high", "1_0")],
                ("-1", "negative"),
                ("1e200", "too large"),
            ]
        ],
    ],
)
def test_an_invalid_submission_is_refused_with_its_reason(run, tmp_path, spoil, reason):
    file = save(tmp_path / "bad.csv", spoil(run.table("sample_submission")))
    with pytest.raises(InvalidSubmission, match=reason):
        scoring.check(run.folder, file)
    with pytest.raises(InvalidSubmission, match=reason):
        scoring.score(run.folder, file, "validation")


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\0", b"id,price\n1\n", b"id,price\n1,\0\n"])
def test_a_broken_file_is_an_invalid_submission(run, tmp_path, content):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(InvalidSubmission):
        scoring.check(run.folder, tmp_path / "bad.csv")


@pytest.mark.parametrize(
    ("metric", "cell", "reason"),
    [("accuracy", "0.7", "labels 'no', 'yes'"), ("log_loss", "1.5", "probability")],
)
def test_labels_and_probabilities_are_not_taken_for_each_other(tmp_path, metric, cell, reason):
    run = run_rows(tmp_path, homes(), target="sold", metric=metric)
    with pytest.raises(InvalidSubmission, match=reason):
        validation(run, lambda row: {"sold": cell})


def test_f1_of_two_classes_is_that_of_the_positive_one(tmp_path):
    rows = [row | {"sold": "not sold" if n % 4 else "gone"} for n, row in enumerate(homes())]
    run = run_rows(tmp_path, rows, target="sold", metric="f1")
    assert validation(run, lambda row: {"sold": " GONE"}).value == pytest.approx(2 * 5 / (5 + 20))


def test_mcrmse_is_the_mean_over_the_targets(tmp_path):
    rows = [row | {"a": row["size"], "b": row["price"]} for row in homes()]
    run = run_rows(tmp_path, rows, target="a, B", keep=["size", "price"])
    score = validation(run, lambda r: {"a": float(r["size"]) + 1, "b": float(r["price"]) - 3})
    assert (run.task.metric, score.value) == ("mcrmse", pytest.approx(2))


@pytest.mark.parametrize("metric", ["auc", "log_loss"])
def test_many_classes_have_a_column_each_even_the_rarest(tmp_path, metric):
    rows = homes()
    rows[7]["city"] = "Oslo"
    rows = [row | {"hint": row["city"]} for row in rows]
    run = run_rows(tmp_path, rows, target="city", metric=metric)
    names = ["Ames, IA", "Köln", "NA", "None", "Oslo", "Zürich"]
    assert list(run.table("sample_submission")[0]) == ["id", *names]
    score = validation(run, lambda row: {name: int(name == row["hint"]) for name in names})
    assert score.value == (metric == "auc")


def test_another_seed_is_within_noise_and_a_real_gain_is_not(run):
    def noisy(seed, spread):
        draw = np.random.default_rng(seed)
        return run.submit(lambda r: {"price": prices(r) * draw.lognormal(0, spread)}, str(seed))

    assert scoring.within_noise(run.folder, noisy(1, 0.5), noisy(2, 0.5))
    assert not scoring.within_noise(run.folder, noisy(3, 0.1), noisy(2, 0.5))


def test_only_a_nearly_perfect_score_is_too_good(run):
    perfect = validation(run, lambda row: {"price": prices(row)})
    good = validation(run, lambda row: {"price": prices(row) * 1.1})
    assert "too good to be true" in scoring.too_good(run.folder, perfect.value)
    assert scoring.too_good(run.folder, good.value) is None


def test_the_constant_guess_of_auc_scores_a_half(tmp_path):
    run = run_rows(tmp_path, homes(), target="sold", metric="auc")
    assert scoring.constant_scores(run.folder) == {"validation": 0.5, "holdout": 0.5}


def test_copies_within_a_group_do_not_narrow_the_interval(tmp_path):
    rows = [row | {"home": row.pop("id")} for row in homes(50)] * 25
    widths = []
    for how in ({"group": "home"}, {"split": "random"}):
        run = run_rows(tmp_path, rows, target="price", metric="mae", **how)
        score = validation(run, lambda row: {"price": 0})
        widths.append(score.high - score.low)
    assert widths[0] > 3 * widths[1]


def answering(tmp_path, metric, target, answer):
    rows = homes(150)
    run = run_rows(tmp_path, rows, target=target, metric=metric)
    return validation(run, lambda row: {target: answer(rows[int(row["id"]) - 1][target])})


def test_30_right_of_30_and_0_of_30_get_the_exact_binomial_interval(tmp_path):
    bound = 0.025 ** (1 / 30)
    assert answering(tmp_path, "accuracy", "sold", str) == pytest.approx((1, bound, 1))
    opposite = {"yes": "no", "no": "yes"}.get
    assert answering(tmp_path, "accuracy", "sold", opposite) == pytest.approx((0, 0, 1 - bound))


@pytest.mark.parametrize(
    ("metric", "target", "answer"),
    [
        *[(metric, "price", str) for metric in ("rmse", "rmsle", "mae", "r2")],
        *[(metric, target, str) for metric in ("f1", "mcc") for target in ("sold", "city")],
        ("auc", "sold", {"yes": 7, "no": 5}.get),
        ("log_loss", "sold", {"yes": 0.9, "no": 0.1}.get),
        ("f1", "sold", lambda _: "no"),
    ],
)
def test_no_interval_is_empty_for_want_of_errors(tmp_path, metric, target, answer):
    score = answering(tmp_path, metric, target, answer)
    assert score.low <= score.value <= score.high
    assert score.high - score.low > 0.05
