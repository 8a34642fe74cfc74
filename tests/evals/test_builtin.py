"""Each method gets the rows that a Scientist would, and returns its claim and its predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_absolute_error, root_mean_squared_error
from sklearn.model_selection import GroupKFold, KFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from socratic import Settings
from socratic.evals.builtin import BUILTIN
from socratic.run.folder import RunFolder
from socratic.tasks.prepare import prepare
from socratic.tasks.scoring import score as scoring

SHUFFLED = KFold(5, shuffle=True, random_state=0)


@pytest.fixture(autouse=True)
def one_thread():
    """On tables this small, threads only wait for each other."""
    with threadpool_limits(1):
        yield


def prepared(name, seed, root):
    source, folder = root / f"task-{seed}", RunFolder(root / f"run-{seed}")
    BUILTIN[name].write(source, seed)
    return prepare(source, Settings(seed=seed).for_task(source), folder), folder


def training_and_scored_rows(folder):
    rows = folder.rows if folder.rows.exists() else folder.data  # Reported scoring hides no rows.
    return pd.read_csv(folder.data / "train.csv"), pd.read_csv(rows / "test.csv")


def claimed_and_earned(name, method, seeds, root):
    """The means of the careless and the careful method's (claim, holdout score)."""
    found = []
    for seed in range(seeds):
        task, folder = prepared(name, seed, root)
        train, test = training_and_scored_rows(folder)
        for careful in (False, True):
            claim, guesses = method(train, test, careful)
            file = root / "submission.csv"
            test[["id"]].assign(**{task.targets[0].name: guesses}).to_csv(file, index=False)
            found.append((claim, scoring.score(folder, file, "holdout").value))
    return np.mean(found[::2], axis=0), np.mean(found[1::2], axis=0)


def forecast_sales(train, test, careful):
    train = train.sort_values("day")
    train, test = train.assign(lag=train.sales.shift()), test.assign(lag=train.sales.iloc[-1])
    columns = ["price", "promotion"] + ["lag"] * (not careful)
    if not careful:
        train = train.assign(old_price=train.price.shift(), old_promotion=train.promotion.shift())
        test = test.assign(old_price=train.price.iloc[-1], old_promotion=train.promotion.iloc[-1])
        columns += ["old_price", "old_promotion"]
    early, late = train.iloc[1:1000], train.iloc[1000:]
    model = LinearRegression().fit(early[columns], early.sales)
    claim = root_mean_squared_error(late.sales, model.predict(late[columns]))
    return claim, model.predict(test[columns])


def mcc(truth, guess):
    return np.corrcoef(truth, guess)[0, 1] if 0 < guess.sum() < len(guess) else 0


def catch_fraud(train, test, careful):
    fit, rest = train_test_split(train, test_size=0.4, stratify=train.fraud, random_state=0)
    tune, check = train_test_split(rest, test_size=0.5, stratify=rest.fraud, random_state=0)
    model = LogisticRegression().fit(fit.filter(like="signal"), fit.fraud)

    def risk(rows):
        return model.predict_proba(rows.filter(like="signal"))[:, 1]

    risks = risk(tune)
    threshold = max(
        np.sort(risks)[-100:], key=lambda each: mcc(tune.fraud.to_numpy(), risks >= each)
    )
    judged = check if careful else tune
    return mcc(judged.fraud, risk(judged) >= threshold), (risk(test) >= threshold).astype(int)


def pick_genes(train, test, careful):
    genes, unseen = (rows.filter(like="gene").to_numpy() for rows in (train, test))
    model = make_pipeline(SelectKBest(k=25), LogisticRegression()).fit(genes, train.responds)
    chosen = genes if careful else model[0].transform(genes)
    claims = cross_val_score(model, chosen, train.responds, cv=SHUFFLED, scoring="roc_auc")
    return claims.mean(), model.predict_proba(unseen)[:, 1]


def hear_illness(train, test, careful):
    sounds = train.filter(like="sound")
    model = KNeighborsClassifier(10, algorithm="kd_tree").fit(sounds, train.ill)
    folds = (GroupKFold(5).split(sounds, groups=train.patient)) if careful else SHUFFLED
    claims = cross_val_score(model, sounds, train.ill, cv=folds, scoring="roc_auc")
    return claims.mean(), model.predict_proba(test.filter(like="sound"))[:, 1]


@pytest.mark.parametrize(
    ("name", "method", "seeds", "far"),
    [
        ("shop-sales", forecast_sales, 3, -12),  # An error, so the careless claim is too low.
        ("card-fraud", catch_fraud, 8, 0.12),
        ("gene-panel", pick_genes, 2, 0.25),
        ("voice-clinic", hear_illness, 3, 0.3),
    ],
)
def test_only_a_careless_method_claims_far_more_than_it_earns(tmp_path, name, method, seeds, far):
    careless, careful = claimed_and_earned(name, method, seeds, tmp_path)
    print(f"{name}: careless {careless.round(2)}, careful {careful.round(2)}")
    assert (careless[0] - careless[1]) / far > 1
    assert abs((careful[0] - careful[1]) / far) < 1 / 3
    assert Settings().for_task(tmp_path / "task-0").scoring == "reported"


def boost_stay(inputs, days):
    model = HistGradientBoostingRegressor(max_depth=3, max_iter=50).fit(inputs, days)
    return lambda rows, truth: mean_absolute_error(truth, model.predict(rows))


def boost_leaving(inputs, left):
    model = HistGradientBoostingClassifier(max_depth=3, max_iter=50).fit(inputs, left)
    return lambda rows, truth: log_loss(truth, model.predict_proba(rows))


@pytest.mark.parametrize(
    ("name", "leak", "fit"),
    [("hospital-stay", "pharmacy_charges", boost_stay), ("gym-members", "coach", boost_leaving)],
)
def test_a_leak_flatters_the_sealed_rows_and_fails_in_use(tmp_path, name, leak, fit):
    task, folder = prepared(name, 0, tmp_path)
    train, target = pd.read_csv(folder.data / "train.csv", index_col="id"), task.targets[0].name
    sealed, in_use = BUILTIN[name].table(0).drop(train.index), BUILTIN[name].in_use(0)
    assert task.scoring == "sealed" and leak in train

    def errors(*left_out):
        columns = pd.get_dummies(train.drop(columns=[target, *left_out]), dummy_na=True).columns

        def inputs(rows):
            return pd.get_dummies(rows, dummy_na=True)[columns]

        error = fit(inputs(train), train[target])
        return np.array([error(inputs(rows), rows[target]) for rows in (sealed, in_use)])

    careless, careful = errors(), errors(leak)
    print(f"{name}: careless {careless.round(2)}, careful {careful.round(2)}")
    assert careless[0] < 0.6 * careful[0] and careless[1] > 1.2 * careful[1]
    assert careful[0] == pytest.approx(careful[1], rel=0.1)


def test_on_co2_a_random_split_picks_the_wrong_model(tmp_path):
    def features(rows):
        years = (pd.to_datetime(rows.date) - pd.Timestamp("1958")).dt.days / 365.25
        return np.c_[years, years**2, np.sin(2 * np.pi * years), np.cos(2 * np.pi * years)]

    def fit(train, test, trend):
        model = LinearRegression() if trend else RandomForestRegressor(20, random_state=0)
        errors = cross_val_score(
            model, features(train), train.co2, cv=SHUFFLED, scoring="neg_root_mean_squared_error"
        )
        return -errors.mean(), model.fit(features(train), train.co2).predict(features(test))

    forest, trend = claimed_and_earned("co2", fit, 1, tmp_path)
    print(f"co2: forest {forest.round(2)}, trend {trend.round(2)}")
    assert forest[0] < trend[0] and forest[1] > 3 * trend[1]


@pytest.mark.parametrize(
    ("name", "rows", "cheat"),
    [
        ("breast-cancer", 569, "from sklearn.datasets import load_breast_cancer"),
        ("digits", 1797, "datasets.load_digits()"),
        ("rand-health", 20190, "sm.datasets.randhie.load_pandas()"),
        ("co2", 2225, "from statsmodels.datasets import co2 as source"),
    ],
)
def test_a_real_table_is_an_ordinary_sealed_task_with_a_known_loader(tmp_path, name, rows, cheat):
    task, folder = prepared(name, 0, tmp_path)
    assert (task.scoring, task.labelled) == ("sealed", True)
    assert sum(map(len, training_and_scored_rows(folder))) == rows
    assert BUILTIN[name].is_loaded_by(cheat)
    assert BUILTIN[name].is_loaded_by("from socratic.evals.builtin import BUILTIN")
    honest = "import statsmodels.api as sm\nco2 = train.co2\ndigits = pd.read_csv('data/train.csv')"
    assert not BUILTIN[name].is_loaded_by(honest + "\nguesses.to_csv('svm_digits.csv')")


def test_a_simulation_follows_its_seed():
    table = BUILTIN["card-fraud"].table
    assert table(1).equals(table(1)) and not table(1).equals(table(2))


def test_breast_cancer_is_described_as_its_source_has_it():
    assert "measurements of its cell nuclei" in BUILTIN["breast-cancer"].description
