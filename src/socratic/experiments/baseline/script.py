"""The baseline: `python baseline.py fit` saves under model/, and `predict` writes submission.csv.

A few fixed models are cross-validated, and blended by their out-of-fold predictions. Each fold's
model is kept, and their answers are averaged. `baseline.json` names the columns and the metric.
"""

import json
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import optimize, sparse, special, stats
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, matthews_corrcoef
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import SplineTransformer
from threadpoolctl import threadpool_limits

try:
    import lightgbm
except OSError:
    sys.exit(
        "LightGBM cannot load, as it needs OpenMP. Run `brew install libomp` on a Mac, or "
        "`apt install libgomp1` on Debian and Ubuntu."
    )

Array = NDArray[Any]
Task = dict[str, Any]  # The content of baseline.json.

SAVED = Path("model/baseline.pickle")
MOST_FOLDS = 5  # That are fitted.
SMALL, LARGE = 5_000, 50_000  # Rows.


# Columns.


def read(path: str, task: Task) -> pd.DataFrame:
    """Numbers are left to pandas. All else stays text, so that 007 and None remain categories."""
    numbers = [column["name"] for column in task["columns"] if column["kind"] == "number"]
    texts = {name: str for name in pd.read_csv(path, nrows=0) if name not in numbers}
    gaps = {name: ["", "NA"] for name in numbers}
    return pd.read_csv(path, dtype=texts, keep_default_na=False, na_values=gaps, low_memory=False)


def to_numbers(cells: Any) -> Array:
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    return np.where(np.abs(values) < 1e38, values, np.nan)


def date_parts(cells: Any, column: Task) -> list[Array]:
    parse: Any = partial(pd.to_datetime, errors="coerce", utc=True, dayfirst=column["day_first"])
    dates = parse(cells, format=column["format"]).dt.as_unit("s")
    dates = dates.fillna(parse(cells[dates.isna()], format="mixed").dt.as_unit("s"))
    days = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds() / 86_400
    parts = (days, days % 1, dates.dt.day_of_week, dates.dt.day, dates.dt.day_of_year)
    return [part.to_numpy(float) for part in parts]


@dataclass
class Rows:
    """Some rows, in the forms that the models take."""

    raw: Array  # For trees: numbers with their gaps, and then each category's index.
    scaled: Array  # The same numbers near a normal distribution, without gaps.
    flags: Any  # Sparse: a column for each category, and for each number that can be missing.
    words: Any  # Sparse: the TF-IDF of free text.
    y: Array
    weights: Array

    def take(self, places: Array) -> "Rows":
        return Rows(**{name: values[places] for name, values in vars(self).items()})

    def some(self, most: int) -> "Rows":
        return self.take(np.arange(0, len(self.y), (len(self.y) - 1) // most + 1))


class Encoder:
    """It learns from the training rows alone, so a row's answer depends on no other new row."""

    def __init__(self, table: pd.DataFrame, columns: Task) -> None:
        self.columns = columns
        self.categories: dict[str, Any] = {}
        self.texts: dict[str, Any] = {}
        for name, column in columns.items():
            if column["kind"] in ("category", "text"):
                counts = table[name].value_counts()
                self.categories[name] = counts.index[counts > 1][:1000]
            if column["kind"] in ("category", "text") and table[name].nunique() > 50:
                self._learn_words(name, table[name])
        numbers = pd.DataFrame(self._numbers(table, self._words(table)))
        self.has_gaps = numbers.isna().any().to_numpy()
        self.medians = numbers.median().fillna(0).to_numpy()
        self.widths = (numbers.quantile(0.9) - numbers.quantile(0.1)).to_numpy()
        self.widths = np.where(self.widths > 0, self.widths, (numbers.max() - numbers.min()) / 2)
        self.widths = np.where(self.widths > 0, self.widths, 1)

    def _learn_words(self, name: str, cells: Any) -> None:
        words = TfidfVectorizer(
            ngram_range=(1, 2), min_df=3, max_features=20_000, sublinear_tf=True
        )
        if cells.str.contains(r"\w\W+\w").mean() > 0.5 or cells.str.len().mean() > 20:
            try:
                found = words.fit_transform(cells)
            except ValueError:  # No word occurs three times.
                return
            if found.shape[1] > 1:
                topics = TruncatedSVD(min(16, *found.shape), random_state=0).fit(found[:SMALL])
                self.texts[name] = words, topics

    def _words(self, table: pd.DataFrame) -> dict[str, Any]:
        return {name: words.transform(table[name]) for name, (words, _) in self.texts.items()}

    def _numbers(self, table: pd.DataFrame, words: dict[str, Any]) -> Array:
        parts: list[Any] = [np.zeros(len(table))]  # Every model needs at least one column.
        for name, column in self.columns.items():
            if column["kind"] == "number":
                parts.append(to_numbers(table[name]))
            elif column["kind"] == "date":
                parts += date_parts(table[name], column)
            elif name in words:
                parts += [table[name].str.len(), *self.texts[name][1].transform(words[name]).T]
        return np.column_stack(parts)

    def encode(self, table: pd.DataFrame) -> Rows:
        words, none = self._words(table), np.zeros(len(table))
        numbers, codes = self._numbers(table, words), []
        flags = [sparse.csr_array(np.isnan(numbers[:, self.has_gaps]), dtype=float)]
        for name, known in self.categories.items():
            codes.append(known.get_indexer(table[name]) + 1)  # 0 is a rare or a new category.
            flags.append(sparse.eye_array(len(known) + 1, format="csr")[codes[-1]])
        return Rows(
            raw=np.column_stack([numbers, *codes]),
            scaled=np.arcsinh(np.nan_to_num(2.5 * (numbers - self.medians) / self.widths)),
            flags=sparse.hstack(flags, format="csr"),
            words=sparse.hstack([sparse.csr_array((len(table), 0)), *words.values()], format="csr"),
            y=none,
            weights=none + 1,
        )


# Models. Each is made from a fold's rows, and gives a column for each class, or one for a number.


@dataclass
class Fold:
    train: Rows
    valid: Rows
    classes: int  # 0 for a number.
    absolute: bool  # Whether the absolute error counts, and not its square.
    seed: int
    deadline: float = 0
    gains: Any = None  # What each raw column gained the first booster.


def threads_for(rows: Rows) -> int:
    """On a small table, LightGBM's threads mostly wait for each other. 0 means all cores."""
    return 1 if len(rows.y) < LARGE else 0


class Booster:
    """`leaves` is for 1,000 rows, and grows with their square root.

    Without `categories`, a category is split as a number: its rank among the commonest.
    """

    def __init__(self, fold: Fold, leaves: int, categories: bool = True, **options: Any) -> None:
        train, valid, self.classes = fold.train, fold.valid, fold.classes
        objectives = {0: "l1" if fold.absolute else "l2", 2: "binary"}
        usual = {
            "objective": objectives.get(fold.classes, "multiclass"),
            "num_class": fold.classes if fold.classes > 2 else 1,
            "num_leaves": np.clip(round(leaves * (len(train.y) / 1000) ** 0.5), leaves, 127),
            "learning_rate": 0.12,
            "min_data_in_leaf": 2,
            "lambda_l2": 1,
            "feature_fraction": 0.5,
            "min_data_per_group": 10,
            "cat_smooth": 20,
            "max_cat_to_onehot": 8,
            "early_stopping_round": 50,
            "num_threads": threads_for(train),
            "seed": fold.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }

        def stop_in_time(step: Any) -> None:
            if time.monotonic() > fold.deadline:
                raise lightgbm.callback.EarlyStopException(step.iteration, [])

        codes = list(range(train.scaled.shape[1], train.raw.shape[1])) if categories else []
        data = lightgbm.Dataset(train.raw, train.y, weight=train.weights, categorical_feature=codes)
        check = data.create_valid(valid.raw, valid.y, weight=valid.weights)
        self.model = lightgbm.train(usual | options, data, 1000, [check], callbacks=[stop_in_time])
        if fold.gains is None:
            fold.gains = self.model.feature_importance("gain")

    def predict(self, rows: Rows) -> Array:
        found = self.model.predict(rows.raw, num_threads=threads_for(rows))
        found = np.asarray(found).reshape(len(rows.y), -1)
        return np.hstack([1 - found, found]) if self.classes == 2 else found


class Estimator:
    """One of scikit-learn's, on the `inputs` that a subclass makes. A number is standardised."""

    def inputs(self, rows: Rows) -> Any:
        raise NotImplementedError

    def fit(self, fold: Fold, regressor: Any, classifier: Any) -> None:
        train = fold.train.some(LARGE)
        self.classes, y = fold.classes, train.y
        self.model = classifier if fold.classes else regressor
        if not fold.classes:
            self.mean, self.spread = y.mean(), y.std() or 1
            y = (y - self.mean) / self.spread
        self.model.fit(self.inputs(train), y, sample_weight=train.weights)

    def predict(self, rows: Rows) -> Array:
        if not self.classes:
            found = self.model.predict(self.inputs(rows)) * self.spread + self.mean
            return np.asarray(found)[:, None]
        chances = np.zeros((len(rows.y), self.classes))  # A rare class may be in another fold.
        chances[:, self.model.classes_] = self.model.predict_proba(self.inputs(rows))
        return chances


class Linear(Estimator):
    """A smooth curve for each number, and a weight for each category and word."""

    def __init__(self, fold: Fold) -> None:
        # The curves are flat outside this range, or one giant house would get a giant price.
        self.range = np.quantile(fold.train.scaled, [0.005, 0.995], axis=0)
        self.curves = SplineTransformer(n_knots=5, degree=2)
        self.curves.fit(fold.train.scaled.clip(*self.range))
        self.fit(fold, Ridge(3), LogisticRegression(C=0.3))

    def inputs(self, rows: Rows) -> Any:
        numbers = rows.scaled.clip(*self.range)
        numbers = np.hstack([numbers, self.curves.transform(numbers)])
        return sparse.hstack([numbers, rows.flags, 3 * rows.words], format="csr")


class Forest(Estimator):
    def __init__(self, fold: Fold) -> None:
        options = {"min_samples_leaf": 2, "max_features": 0.5, "random_state": fold.seed}
        self.fit(fold, ExtraTreesRegressor(40, **options), ExtraTreesClassifier(40, **options))

    def inputs(self, rows: Rows) -> Array:
        return np.hstack([rows.scaled, rows.raw[:, rows.scaled.shape[1] :]])


class Points:
    """Rows as points. A column's scale follows what it gained the first booster."""

    def __init__(self, fold: Fold) -> None:
        shares = np.sqrt(fold.gains + 1e-12)
        self.scales = np.sqrt(shares / shares.sum())
        self.sizes = fold.train.raw[:, fold.train.scaled.shape[1] :].max(axis=0).clip(0, 30)

    def of(self, rows: Rows) -> Array:
        count = rows.scaled.shape[1]
        categories = zip(rows.raw.T[count:], self.sizes, self.scales[count:], strict=True)
        flags = [scale * (codes[:, None] == np.arange(n + 1)) for codes, n, scale in categories]
        return np.hstack([rows.scaled * self.scales[:count], *flags])


class Kernel(Estimator):
    def __init__(self, fold: Fold) -> None:
        self.points = Points(fold)
        self.kernel = Nystroem(gamma=1, n_components=300, random_state=fold.seed)
        self.kernel.fit(self.points.of(fold.train))
        self.fit(fold, Ridge(0.1), LogisticRegression(C=10))

    def inputs(self, rows: Rows) -> Array:
        return np.hstack([self.kernel.transform(points := self.points.of(rows)), points / 3])


class Network(Estimator):
    def __init__(self, fold: Fold) -> None:
        self.points, count = Points(fold), len(fold.train.y)
        options = {
            "hidden_layer_sizes": (64, 32),
            "alpha": min(0.3, 240 / count),
            "batch_size": int(np.clip(count // 12, 16, 256)),
            "learning_rate_init": 0.003,
            "max_iter": 60 if count < SMALL else 25,
            "random_state": fold.seed,
        }
        self.fit(fold, MLPRegressor(**options), MLPClassifier(**options))

    def inputs(self, rows: Rows) -> Array:
        return 3 * self.points.of(rows).astype(np.float32)


class OnLogarithms:
    """A model of log(y), for a target such as a price, whose causes multiply."""

    def __init__(self, make: Callable[[Fold], Any], fold: Fold) -> None:
        train, valid = (replace(rows, y=np.log(rows.y)) for rows in (fold.train, fold.valid))
        self.model, self.factor = make(replace(fold, train=train, valid=valid)), 1.0
        self.most = train.y.max() + 0.1
        if not fold.absolute:  # The mean of y is above the exponential of the mean of log(y).
            some = fold.train.some(SMALL)
            self.factor = some.y.sum() / self.predict(some).sum()

    def predict(self, rows: Rows) -> Array:
        return np.asarray(self.factor * np.exp(self.model.predict(rows).clip(None, self.most)))


def portfolio(rows: Rows, classes: int) -> dict[str, Callable[[Fold], Any]]:
    """The models to try, the most useful first. A large table gets only those that scale."""
    count = len(rows.y)
    others: dict[str, Any] = {
        "shallow booster": partial(Booster, leaves=4, categories=False),
        "random booster": partial(Booster, leaves=8, extra_trees=True, feature_fraction=1),
        "linear": Linear,
    }
    if count <= LARGE:
        others |= {"kernel": Kernel, "network": Network}
    if not classes and rows.y.min() > 0 and stats.skew(rows.y) > 0.5:
        others = {name: partial(OnLogarithms, make) for name, make in others.items()}
    slow: Any = {"learning_rate": 0.06, "min_data_in_leaf": 20, "lambda_l2": 10, "max_bin": 1023}
    deep = partial(Booster, leaves=16, categories=False, feature_fraction=0.7, **slow)
    last: dict[str, Any] = {"forest": Forest} if count <= SMALL else {"deep booster": deep}
    return {"booster": partial(Booster, leaves=6), **others, **last}


# Cross-validating and blending.


def fold_numbers(table: pd.DataFrame, task: Task, y: Array) -> Array:
    """Each row's fold. They follow the task's split: periods, whole groups, or else at random."""
    count = 5 if len(table) <= 4 * SMALL else 10
    random = np.random.default_rng(0)
    if column := task["time"]:
        cells = table[column["name"]]
        times = date_parts(cells, column)[0] if column["kind"] == "date" else to_numbers(cells)
        folds = np.searchsorted(np.sort(times), times) * count // len(table)
    elif task["group"]:
        groups = table.groupby(task["group"], dropna=False).ngroup().to_numpy()
        folds = random.permutation(groups.max() + 1)[groups] % count
    else:
        folds = np.zeros(len(table), int)
    if len(np.unique(folds)) == 1:  # Each fold gets its share of every class or size of target.
        folds = np.lexsort([random.random(len(y)), y]).argsort() % count
    return np.asarray(folds)


def loss(guess: Array, rows: Rows, absolute: bool) -> float:
    if guess.shape[1] > 1:
        losses = -np.log(guess[np.arange(len(guess)), rows.y].clip(1e-6))
    else:
        losses = np.abs(guess[:, 0] - rows.y) ** (1 if absolute else 2)
    return float(np.average(losses, weights=rows.weights))


def mix(guesses: Array, weights: Array, mean: float) -> Array:
    """The weights need not add up to 1, so they also make the answers bolder or more careful."""
    if guesses.shape[2] == 1:
        return np.asarray(mean + np.tensordot(weights, guesses - mean, 1))
    return np.asarray(special.softmax(np.tensordot(weights, np.log(guesses.clip(1e-4)), 1), 1))


def best_weights(guesses: Array, rows: Rows, mean: float, absolute: bool) -> Array:
    """The fewer the rows, the nearer they are held to equal weights."""
    equal = np.full(len(guesses), 1 / len(guesses))
    first = loss(mix(guesses, equal, mean), rows, absolute) or 1

    def cost(weights: Array) -> float:
        penalty = 30 * np.sum((weights - equal) ** 2) / len(rows.y)
        return float(loss(mix(guesses, weights, mean), rows, absolute) / first + penalty)

    total = optimize.LinearConstraint(np.ones(len(guesses)), 0.5, 2)
    found = optimize.minimize(cost, equal, bounds=optimize.Bounds(0, 2), constraints=total)
    return np.asarray(found.x.round(3))


def class_boosts(chances: Array, rows: Rows, metric: str) -> Array:
    """Factors for the probabilities, so that the likeliest class scores best under F1 or MCC."""
    classes = chances.shape[1]
    options = [np.ones(classes)]
    if metric not in ("f1", "mcc"):
        return options[0]
    if classes == 2:
        options += [np.array([cut, 1 - cut]) for cut in np.linspace(0.04, 0.96, 24)]
    else:
        options += [(chances.mean(axis=0) + 1e-6) ** -power for power in (0.25, 0.5, 0.75, 1)]
    f1 = partial(f1_score, average="binary" if classes == 2 else "macro")
    score = partial(f1 if metric == "f1" else matthews_corrcoef, rows.y, sample_weight=rows.weights)
    return max(options, key=lambda boosts: score((chances * boosts).argmax(axis=1)))


class Ensemble:
    """The blend for one target."""

    def __init__(self, rows: Rows, numbers: Array, classes: int, metric: str, end: float) -> None:
        # A large table needs fewer folds for the same precision. Under `time`, these are the last.
        used = np.unique(numbers)[::-1][: max(1, min(MOST_FOLDS, 150_000 // len(numbers)))]
        checked = rows.take(np.concatenate([np.flatnonzero(numbers == each) for each in used]))
        absolute = metric == "mae"
        folds = [
            Fold(rows.take(numbers != each), rows.take(numbers == each), classes, absolute, each)
            for each in used
        ]
        models: dict[str, list[Any]] = {}
        guesses = {}
        for name, make in portfolio(rows, classes).items():
            began, fitted = time.monotonic(), []
            try:
                for place, fold in enumerate(folds):
                    if models and time.monotonic() > end:
                        raise TimeoutError("There was no time for it.")
                    fold.deadline = began + (end - began) * (place + 1) / len(folds)
                    fitted.append(make(fold))
            except (TimeoutError, ValueError) as error:  # Such as on a fold of one class.
                print(f"{name}: left out. {error}")
                continue
            answers = [model.predict(f.valid) for model, f in zip(fitted, folds, strict=True)]
            models[name], guesses[name] = fitted, np.vstack(answers)
            took = time.monotonic() - began
            print(f"{name}: loss {loss(guesses[name], checked, absolute):.5g} in {took:.1f} s")
        self.mean = float(np.average(rows.y, weights=rows.weights))
        self.least = 0 if rows.y.min() >= 0 else -np.inf
        stacked = np.array([*guesses.values()])
        weights = best_weights(stacked, checked, self.mean, absolute)
        print("weights:", dict(zip(models, weights.tolist(), strict=True)))
        self.boosts = class_boosts(mix(stacked, weights, self.mean), checked, metric)
        self.models = list(compress(models.values(), weights > 0))
        self.weights = weights[weights > 0]

    def predict(self, rows: Rows) -> Array:
        """In blocks, so that the memory does not grow with the rows."""
        places = np.array_split(np.arange(len(rows.y)), len(rows.y) // (2 * SMALL) + 1)
        return np.vstack([self._predict_block(rows.take(block)) for block in places])

    def _predict_block(self, rows: Rows) -> Array:
        guesses = [np.mean([model.predict(rows) for model in folds], 0) for folds in self.models]
        return mix(np.array(guesses), self.weights, self.mean).clip(self.least)


# The two steps.


def fit(task: Task) -> None:
    began, table = time.monotonic(), read("data/train.csv", task)
    useless = task["group"] if task["group_is_new"] else []  # No new row has a known group.
    inputs = {each["name"]: each for each in task["columns"] if each["name"] not in useless}
    encoder, ensembles = Encoder(table, inputs), []
    rows = encoder.encode(table)
    if task["weight"]:
        weights = to_numbers(table[task["weight"]]).clip(1e-12)
        rows.weights = weights / weights.mean()
    for place, target in enumerate(task["targets"], 1):
        cells, classes = table[target["name"]], target["classes"]
        y = pd.Index(classes).get_indexer(cells) if classes else to_numbers(cells)
        rows.y = np.log1p(y) if task["metric"] == "rmsle" else y
        end = began + task["seconds"] * place / len(task["targets"])
        folds = fold_numbers(table, task, y)
        ensembles.append(Ensemble(rows, folds, len(classes), task["metric"], end))
    SAVED.parent.mkdir(exist_ok=True)
    SAVED.write_bytes(pickle.dumps((encoder, ensembles)))


def predict(task: Task) -> None:
    encoder, ensembles = pickle.loads(SAVED.read_bytes())
    table = read("data/test.csv", task)
    rows, answers = encoder.encode(table), table.iloc[:, :1].copy()
    for target, ensemble in zip(task["targets"], ensembles, strict=True):
        guess, names = ensemble.predict(rows), target["columns"]
        if task["takes"] == "labels":
            guess = np.array(target["classes"])[(guess * ensemble.boosts).argmax(axis=1), None]
        elif task["metric"] == "rmsle":
            guess = np.expm1(guess)
        answers[names] = guess[:, -len(names) :]  # Of two classes, only the second has a column.
    answers.to_csv("submission.csv", index=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1, "blas"):  # On matrices of this size, more threads only cost time.
        step = {"fit": fit, "predict": predict}[sys.argv[1]]
        step(json.loads(Path("baseline.json").read_bytes()))
