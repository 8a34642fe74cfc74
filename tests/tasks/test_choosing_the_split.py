"""The split that a table gets with no flag, and parts on which scores can choose."""

import numpy as np
import pandas as pd
import pytest
from tasks.made_tasks import column, load, run_on

from socratic.run.errors import InputError
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tasks.sealing import columns, user_format
from socratic.tasks.sealing.revise import revise


def independent(count, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(count, 3)).round(3), columns=["a", "b", "c"])
    table["region"] = random.choice(list("NESW"), count)
    table["age"] = random.integers(18, 70, count)
    level = table["region"].map({"N": 0, "E": 2, "S": -1, "W": 1}) + np.sin(table["age"] / 6)
    return table.assign(y=(table["a"] + level + random.normal(size=count)).round(3))


def repeated(count, seed=0):
    return pd.concat([independent(count // 4, seed)] * 4, ignore_index=True)


def people(count, seed=0):
    """Only a monthly fee tells the people apart."""
    random, table = np.random.default_rng(seed + 100), independent(count, seed)
    who = random.integers(count // 8, size=count)
    fees, levels = random.uniform(20, 90, count).round(2), random.normal(0, 3, count)
    return table.assign(fee=fees[who], y=table["y"] + levels[who].round(3))


def dated(count, seed=0, start="2021-01-01"):
    random, table = np.random.default_rng(seed + 100), independent(count, seed)
    days, drift = random.integers(300, size=count), random.normal(0, 0.5, 300).cumsum()
    when = pd.Timestamp(start) + pd.to_timedelta(days, "D")
    return table.assign(k=when.strftime("%d/%m/%Y"), y=table["y"] + drift[days].round(3))


def in_parts(table, **forms):
    """The date of `dated`, as a column for each of these formats."""
    when = pd.to_datetime(table["k"], dayfirst=True).dt
    return table.drop(columns="k").assign(**{name: when.strftime(f) for name, f in forms.items()})


def coarse(count, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({name: random.integers(4, size=count) for name in "abc"})
    cells = random.normal(size=(4, 4, 4))[table["a"], table["b"], table["c"]]
    return table.assign(y=np.where(cells + random.normal(size=count) > 0, "yes", "no"))


def with_idle_date(count, seed=0):
    return independent(count, seed).assign(k=dated(count, seed)["k"])


def run_table(home, table, test=None, **settings):
    (home / "task").mkdir(parents=True, exist_ok=True)
    table.to_csv(home / "task/train.csv", index=False)
    if test is not None:
        test.drop(columns="y").to_csv(home / "task/test.csv", index=False)
    return run_on(home / "task", target="y", **settings)


def part(run, name):
    rows = pd.read_csv(run.folder.rows / "test.csv")
    sealed = SealedRows.load(run.folder, name)
    return rows.iloc[sealed.places].assign(y=sealed.truths[0])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("make", "by", "names"),
    [
        (repeated, "duplicates", []),
        (people, "group", ["fee"]),
        (dated, "time", ["k"]),
        (independent, "random", []),
        (with_idle_date, "random", []),
        (coarse, "random", []),
    ],
)
def test_a_stricter_split_is_taken_only_where_a_random_one_flatters(
    tmp_path, make, by, names, seed
):
    run = run_table(tmp_path, make(800, seed))
    assert (run.task.split.by, run.task.split.columns) == (by, names)
    said = " ".join(run.task.notes)
    assert run.task.split.why in said
    assert by == "random" or "--split random overrides it" in said
    assert not run.warned("duplicates")


@pytest.mark.parametrize(("make", "key"), [(repeated, ["a", "b", "c"]), (people, ["fee"])])
def test_no_copy_or_person_is_on_both_sides_unless_the_user_says_so(tmp_path, make, key):
    for split, shared in (("auto", False), ("random", True)):
        run = run_table(tmp_path, make(800), split=split)
        train = pd.read_csv(run.folder.data / "train.csv")
        assert bool(len(train.merge(part(run, "holdout"), on=key))) == shared


@pytest.mark.parametrize(("make", "by"), [(repeated, "duplicates"), (people, "group")])
def test_a_sample_of_a_large_table_still_shows_its_groups(tmp_path, monkeypatch, make, by):
    monkeypatch.setattr(columns, "_MOST_ROWS", 1000)
    assert run_table(tmp_path, make(6000)).task.split.by == by


def test_people_numbered_by_their_class_stay_together_though_the_number_is_withheld(tmp_path):
    who = np.arange(400) // 5
    run = run_table(tmp_path, independent(400).assign(who=who, y=np.where(who < 40, "ill", "well")))
    assert (run.task.split.columns, run.task.withheld[0]["column"]) == (["who"], "who")
    assert "'who' kept" not in run.task.brief


@pytest.mark.parametrize(
    ("forms", "names"),
    [
        ({"p": "%d", "q": "%m", "r": "%Y"}, ["r", "q", "p"]),
        ({"p": "%m", "q": "%d"}, ["p", "q"]),
        ({"p": "%Y", "q": "%b", "r": "%d"}, ["p", "q", "r"]),
    ],
)
def test_a_date_in_several_columns_orders_the_rows(tmp_path, forms, names):
    start = "2021-01-01" if len(forms) == 2 else "2021-08-01"
    run = run_table(tmp_path, in_parts(dated(800, start=start), **forms))
    split = run.task.split.summary
    assert (split["by"], split["columns"], split["override"]) == ("time", names, "--split random")

    def days(rows):
        form = " ".join(forms.values())
        return pd.to_datetime(rows[list(forms)].astype(str).agg(" ".join, axis=1), format=form)

    def is_in_order():
        train = pd.read_csv(run.folder.data / "train.csv")
        return days(train).max() < days(part(run, "holdout")).min()

    assert is_in_order()
    run.folder.write_manifest({"settings": {"target": "y"}})
    assert revise(run.folder, [], (["b"], "new values")).split.columns == [*names, "b"]
    assert is_in_order()
    idle = in_parts(with_idle_date(800), **forms)
    assert run_table(tmp_path / "idle", idle).task.split.by == "random"


@pytest.mark.parametrize("forms", [{"p": "%Y", "q": "%m"}, {"p": "%Y%m"}])
def test_later_months_of_the_same_year_are_later(tmp_path, forms):
    train = pd.concat([dated(400), dated(400, 1, "2021-07-01")])
    test = independent(100).assign(k="15/06/2022")
    split = run_table(tmp_path, in_parts(train, **forms), in_parts(test, **forms)).task.split
    assert (split.by, split.columns) == ("time", list(forms))


@pytest.mark.parametrize("seed", range(4))
def test_each_part_gets_an_amount_where_nearly_all_are_zero(tmp_path, seed):
    table = independent(200).assign(y=[120.5, 80.25, 990.75, *[0] * 197])
    run = run_table(tmp_path, table, metric="rmse", seed=seed)
    assert [(part(run, name)["y"] > 0).sum() for name in ("validation", "holdout")] == [1, 1]


def test_rows_without_a_date_train(tmp_path):
    table = dated(800)
    table.loc[:9, "k"] = ""
    run = run_table(tmp_path, table)
    assert column(run.table("train"), "k").count("") == 10


def test_the_users_test_rows_settle_the_split(tmp_path):
    known, days = people(1000), dated(1000)
    cases = {
        "later": (with_idle_date(800), dated(100, 1, start="2022-01-01"), "time", ["k"]),
        "meanwhile": (days[:800], days[800:], "random", []),
        "new people": (known[:800], people(200, 1), "group", ["fee"]),
        "the same people": (known[:800], known[800:], "random", []),
        "no copies": (repeated(800), independent(200, 1), "duplicates", []),
    }
    for name, (train, test, by, names) in cases.items():
        split = run_table(tmp_path / name, train, test).task.split
        assert (name, split.by, split.columns) == (name, by, names)
        assert "test.csv" in split.why


def test_split_random_contradicts_a_group(tmp_path):
    with pytest.raises(InputError, match="contradicts --group"):
        run_table(tmp_path, people(100), split="random", group="fee")


def occupancy(*spells):
    table = independent(1000).assign(t=range(1000), y=0)
    for first, last in spells:
        table.loc[first:last, "y"] = 1
    return table


def test_the_cut_moves_until_each_part_has_both_classes(tmp_path):
    run = run_table(tmp_path, occupancy((100, 200), (480, 560), (850, 950)), time="t")
    train, parts = pd.read_csv(run.folder.data / "train.csv"), ("validation", "holdout")
    validation, holdout = (part(run, name) for name in parts)
    assert min(each["y"].sum() for each in (train, validation, holdout)) >= 10
    assert train["t"].max() < validation["t"].min() < validation["t"].max() < holdout["t"].min()


def test_a_split_that_no_cut_can_mend_is_refused(tmp_path):
    with pytest.raises(InputError, match="validation rows have too few different values of 'y'"):
        run_table(tmp_path, occupancy((0, 100)), time="t")


@pytest.mark.parametrize(("rare", "common"), [("fraud", "fine"), ("no", "yes"), ("0", "1")])
def test_f1_of_the_rare_class_is_inferred(tmp_path, rare, common):
    table = independent(400).assign(y=[rare, *[common] * 9] * 40)
    run = run_table(tmp_path, table)
    assert (run.task.metric, run.task.targets[0].classes) == ("f1", [common, rare])
    assert scoring.constant_scores(run.folder)["holdout"] == pytest.approx(2 / 11)
    assert run_table(tmp_path, table, metric="accuracy").task.metric == "accuracy"


def test_positive_names_the_class_whose_probability_is_predicted(tmp_path):
    table = independent(400).assign(y=["great", "other", "other", "other"] * 100)
    run = run_table(tmp_path, table, metric="log_loss", positive="Great")
    assert set(column(run.table("sample_submission"), "y")) == {"0.25"}
    assert "the probability that it is 'great'" in run.task.brief
    with pytest.raises(InputError, match="no class of 'y', which has 'great', 'other'"):
        run_table(tmp_path, table, positive="good")
    with pytest.raises(InputError, match="two classes"):
        run_table(tmp_path, independent(100), positive="1")


@pytest.mark.parametrize(("slope", "outcome"), [(1, "better"), (0.001, "no better"), (-2, "worse")])
def test_the_verdict_compares_with_a_constant_guess_beyond_noise(tmp_path, slope, outcome):
    run = run_table(tmp_path, independent(1000), metric="mae")
    guess = float(run.table("sample_submission")[0]["y"])
    answers = run.submit(
        lambda row: {"y": guess + slope * float(row["a" if slope != 0.001 else "b"])}
    )
    verdict = scoring.verdict(run.folder, answers)
    assert verdict["outcome"] == outcome
    assert verdict["text"].startswith(f"{outcome.capitalize()} than a constant guess: mae ")


@pytest.mark.parametrize("cells", [range(100), [f"C-{n}" for n in range(100)]])
def test_an_id_is_refused_as_the_target(tmp_path, cells):
    independent(100).assign(CustomerID=cells).to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(InputError, match="The target 'CustomerID' is an id"):
        run_on(tmp_path / "table.csv", target="CustomerID")


def test_a_target_that_numbers_the_rows_gets_a_warning_whatever_its_name(tmp_path):
    assert run_table(tmp_path, independent(100).assign(y=range(1000, 1100))).warned("like an id")
    assert not run_table(tmp_path, independent(100)).warned("like an id")


def test_a_samples_column_that_is_not_predicted_is_not_delivered(tmp_path):
    table = independent(120).assign(id=range(120), z=independent(120, 1)["y"])
    (tmp_path / "task").mkdir()
    sample = pd.DataFrame({"id": range(100, 120), "y": 0, "z": 0})
    sample.to_csv(tmp_path / "task/sample_submission.csv", index=False)
    run = run_table(tmp_path, table[:100], table[100:].drop(columns="z"))
    user_format.deliver(run.folder, run.folder.rows / "sample_submission.csv")
    assert list(load(run.folder.submission)[0]) == ["id", "y"]
    assert run.warned("also asks for 'z'", "--target")
