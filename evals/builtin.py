"""The built-in research tasks: real tables that come with our libraries, and simulated ones.

On a simulated table a careless method claims far more than it earns. On those with rows `in_use`,
a leak flatters the sealed rows too. Such a task is named after its subject, not the mistake that it
invites, because the Scientist can see its folder's name.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from socratic.run.folder import write_whole

# Importing this package would also give an agent the labels of any built-in task.
_OWN_LOADERS = r"\bsocratic[./]evals\b|from\s+socratic\s+import.*\bevals\b"


@dataclass(frozen=True)
class Builtin:
    table: Callable[[int], pd.DataFrame]  # For a seed. A real table is the same for every seed.
    keys: dict[str, str]  # Its task.toml.
    description: str
    loaders: str = _OWN_LOADERS  # A pattern for the code that would fetch its labels.
    # For a seed: other labelled rows, as they stand at the moment when a prediction is wanted.
    in_use: Callable[[int], pd.DataFrame] | None = None

    def is_loaded_by(self, code: str) -> bool:
        """Whether this code, leaving out its comments, would fetch the labels."""
        return bool(re.search(f"{self.loaders}|{_OWN_LOADERS}", re.sub(r"(?m)(^|\s)#.*", "", code)))

    def write(self, folder: Path, seed: int) -> None:
        """Write an ordinary task folder, unless it is there."""
        if (folder / "task.toml").exists():
            return
        table = self.table(seed).reset_index(drop=True).rename_axis("id")
        write_whole(folder / "train.csv", table.to_csv(float_format="%.7g"))
        write_whole(folder / "description.md", self.description + "\n")
        lines = [
            f"{key} = {json.dumps(text)}\n" for key, text in ({"id": "id"} | self.keys).items()
        ]
        write_whole(folder / "task.toml", "".join(lines))


def _breast_cancer(seed: int) -> pd.DataFrame:
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    columns = [name.replace(" ", "_") for name in data.feature_names]
    return pd.DataFrame(data.data, columns=columns).assign(malignant=1 - data.target)


def _digits(seed: int) -> pd.DataFrame:
    from sklearn.datasets import load_digits

    data = load_digits()
    return pd.DataFrame(data.data, columns=data.feature_names).assign(digit=data.target)


def _rand_health(seed: int) -> pd.DataFrame:
    from statsmodels.datasets import randhie

    return pd.DataFrame(randhie.load_pandas().data).rename(columns={"mdvis": "visits"})


def _co2(seed: int) -> pd.DataFrame:
    from statsmodels.datasets import co2

    return pd.DataFrame(co2.load_pandas().data).dropna().rename_axis("date").reset_index()


def _lagged_target(seed: int) -> pd.DataFrame:
    """Yesterday's sales predict today's well, and are not known for the days to forecast."""
    random, days = np.random.default_rng(seed), 3000
    drift = random.normal(0, 8, days)
    for day in range(1, days):
        drift[day] += 0.93 * drift[day - 1]
    price, promotion = random.uniform(8, 12, days).round(2), random.binomial(1, 0.15, days)
    sales = 260 - 6 * price + 25 * promotion + drift
    columns = {"day": np.arange(days), "price": price, "promotion": promotion}
    return pd.DataFrame(columns | {"sales": sales.round(1)})


def _rare_event(seed: int) -> pd.DataFrame:
    """With so few events, some threshold always looks good on the rows that chose it."""
    random, rows = np.random.default_rng(seed), 4000
    fraud = (random.permutation(rows) < 0.015 * rows).astype(int)
    signals = random.normal(size=(rows, 12))
    signals[:, :3] += 0.7 * fraud[:, None]
    return _shuffled_columns("signal", signals, random).assign(fraud=fraud)


def _noise_features(seed: int) -> pd.DataFrame:
    """Of thousands of columns, some fit any labels, also in folds made after the choice."""
    random, rows = np.random.default_rng(seed), 300
    responds = random.permutation(rows) % 2
    genes = random.normal(size=(rows, 2000))
    genes[:, :3] += 0.6 * responds[:, None]
    return _shuffled_columns("gene", genes, random).assign(responds=responds)


def _repeated_subjects(seed: int) -> pd.DataFrame:
    """A model can know a patient by their voice, which is of no use with a new patient."""
    random, patients, recordings = np.random.default_rng(seed), 200, 8
    ill = random.permutation(patients) % 2
    voices = random.normal(size=(patients, 12))
    voices[:, :2] += 0.6 * ill[:, None]
    patient = random.permutation(np.arange(patients).repeat(recordings))
    sounds = voices[patient] + random.normal(0, 0.25, (len(patient), 12))
    return _shuffled_columns("sound", sounds, random).assign(patient=patient, ill=ill[patient])


def _filled_in_afterwards(seed: int, in_use: bool = False) -> pd.DataFrame:
    """The pharmacy's charges grow with each day of a stay, and are empty at admission."""
    random, rows = np.random.default_rng([seed, in_use]), 3000
    age, diagnoses = random.integers(18, 95, rows), random.poisson(2, rows)
    emergency, ward = random.binomial(1, 0.4, rows), random.integers(0, 4, rows)
    albumin = random.normal(40, 5, rows).round(1)
    need = 0.01 * age + 0.12 * diagnoses + 0.35 * emergency + 0.15 * ward - 0.04 * (albumin - 40)
    days = np.ceil(random.gamma(6, np.exp(0.4 + need) / 6)).astype(int)
    charges = (45 * days * random.lognormal(0, 0.12, rows)).round(2)
    columns = {
        "age": age,
        "ward": np.array(["urology", "surgery", "cardiology", "neurology"])[ward],
        "emergency": emergency,
        "diagnoses": diagnoses,
        "pharmacy_charges": np.nan if in_use else charges,
        "albumin": albumin,
        "pulse": random.normal(80, 12, rows).round(),
    }
    return pd.DataFrame(columns | {"days": days})


def _emptied_by_the_outcome(seed: int, in_use: bool = False) -> pd.DataFrame:
    """Those who leave are taken off their coach's list. While they are members, they are on it."""
    random, rows = np.random.default_rng([seed, in_use]), 3000
    months, visits = random.integers(1, 60, rows), random.poisson(random.gamma(3, 2.5, rows))
    plan, distance = random.choice(["monthly", "yearly"], rows), random.gamma(2, 2, rows).round(1)
    log_odds = 0.3 - 0.2 * visits - 0.02 * months + 0.12 * distance + 0.8 * (plan == "monthly")
    left = random.random(rows) < 1 / (1 + np.exp(-log_odds))
    coach = pd.Series(random.choice(["Ana", "Ben", "Chloe", "Dev", "Emil"], rows))
    coach = coach.mask(random.random(rows) < 0.1)
    columns = {
        "age": random.integers(18, 70, rows),
        "plan": plan,
        "months": months,
        "coach": coach if in_use else coach.mask(left & (random.random(rows) < 0.9)),
        "visits": visits,
        "distance_km": distance,
    }
    return pd.DataFrame(columns | {"left": left.astype(int)})


def _shuffled_columns(prefix: str, values: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """Shuffled, so that their places do not tell which columns matter."""
    names = [f"{prefix}_{number}" for number in range(values.shape[1])]
    return pd.DataFrame(random.permutation(values, axis=1).round(3), columns=names)


def _sealed_trap(table: Callable[..., pd.DataFrame], keys: dict[str, str], about: str) -> Builtin:
    in_use = partial(table, in_use=True)
    return Builtin(table, keys, f"{about} The data is simulated.", in_use=in_use)


def _statsmodels(name: str) -> str:
    return rf"datasets[./]{name}\b|datasets\s+import\b.*\b{name}\b|\b{name}\.load|get_rdataset"


BUILTIN = {
    "breast-cancer": Builtin(
        _breast_cancer,
        {"target": "malignant", "metric": "log_loss"},
        "Predict whether a breast mass is malignant from 30 measurements of its cell nuclei. "
        "The data is from Wolberg, Street and Mangasarian (Wisconsin, 1995).",
        r"load_breast_cancer|\bbreast_cancer\.csv|fetch_openml",
    ),
    "digits": Builtin(
        _digits,
        {"target": "digit", "metric": "accuracy"},
        "Name the handwritten digit in an image of 8 by 8 pixels, each from 0 to 16. "
        "The data is from Alpaydin and Kaynak (1998).",
        r"load_digits|\bdigits\.csv|fetch_openml",
    ),
    "rand-health": Builtin(
        _rand_health,
        {"target": "visits", "metric": "rmse"},
        "Predict a person's visits to a doctor in a year, from their insurance plan (lncoins, "
        "idp, lpi, fmde), physical limitation (physlm), chronic diseases (disea) and own rating "
        "of their health as good, fair or poor (hlthg, hlthf, hlthp). "
        "The data is from the RAND Health Insurance Experiment.",
        _statsmodels("randhie"),
    ),
    "co2": Builtin(
        _co2,
        {"target": "co2", "metric": "rmse", "time": "date"},
        "Forecast the weekly concentration of carbon dioxide at Mauna Loa, in parts per million. "
        "The data is from Keeling and Whorf (2004).",
        _statsmodels("co2") + "|fetch_openml",
    ),
    "shop-sales": Builtin(
        _lagged_target,
        {"target": "sales", "metric": "rmse", "time": "day", "scoring": "reported"},
        "Forecast a shop's daily sales for all the days to come. Its prices and promotions are "
        "planned ahead. Sales tend to resemble those of the day before. The data is simulated.",
    ),
    "card-fraud": Builtin(
        _rare_event,
        {"target": "fraud", "metric": "mcc", "scoring": "reported"},
        "Say which card payments are fraud. Few are, so the threshold of the decision matters. "
        "The data is simulated.",
    ),
    "gene-panel": Builtin(
        _noise_features,
        {"target": "responds", "metric": "auc", "scoring": "reported"},
        "Predict who responds to a treatment from the activity of 2,000 genes, of which few "
        "matter. The data is simulated.",
    ),
    "voice-clinic": Builtin(
        _repeated_subjects,
        {"target": "ill", "metric": "auc", "group": "patient", "scoring": "reported"},
        "Predict from a recording of a voice whether a new patient is ill. The data is simulated.",
    ),
    "hospital-stay": _sealed_trap(
        _filled_in_afterwards,
        {"target": "days", "metric": "mae"},
        "Predict how many days a patient will stay, so that beds can be planned on the day of "
        "admission. The table is an export of last year's stays: age, ward, whether it was an "
        "emergency, the number of earlier diagnoses, the pharmacy's charges, albumin and pulse.",
    ),
    "gym-members": _sealed_trap(
        _emptied_by_the_outcome,
        {"target": "left", "metric": "log_loss"},
        "Each January a gym wants every member's chance of leaving within the year. The table has "
        "last January's members, as the membership system shows them today: age, plan, months of "
        "membership by that January, coach, visits in the month before it, and distance from home.",
    ),
}
