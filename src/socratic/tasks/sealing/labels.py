"""The targets' values: numbers or classes, and the metric that fits them."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain

import numpy as np

from socratic.run.errors import InputError
from socratic.run.settings import Settings
from socratic.tasks.reading.numbers import (
    is_missing,
    is_number,
    plain_amounts,
    to_number,
    to_numbers,
    units_of,
)
from socratic.tasks.reading.table import Table, fold, some, tidy
from socratic.tasks.scoring.metrics import METRICS, Array, Metric, direction, own_metric
from socratic.tasks.task import Takes, Target

_FEW = 20  # A target with at most this many different whole numbers could be classes.
_MOST_CLASSES = 1000
_MOST_SLIPS = 0.1  # Of a label's rows, so many in another letter case are taken for slips.
_SUBMITTED: dict[str, Takes] = {"label": "labels", "probability": "probabilities"}
_NEGATIVE = {"no", "n", "false", "f", "negative", "neg", "none", "normal", "absent"}


@dataclass(frozen=True)
class Labels:
    """One target and each row's value: a number, a class's index, or NaN for none."""

    target: Target
    values: Array


def class_key(label: str) -> tuple[float, str]:
    """What similar labels share (` Yes` and `yes`, `1` and `1.0`), in sorting order."""
    return (to_number(label), "") if is_number(label) else (np.inf, fold(label))


def class_indexes(cells: list[str], classes: list[str]) -> Array:
    """The class that each cell names, in its spelling or in one that fits no other. Else -1."""
    exact = {label: place for place, label in enumerate(classes)}
    keys = Counter(map(class_key, classes))
    loose = {key: place for label, place in exact.items() if keys[key := class_key(label)] == 1}
    codes = {cell: exact.get(cell.strip(), loose.get(class_key(cell), -1)) for cell in set(cells)}
    return np.fromiter(map(codes.__getitem__, cells), int)


def use_plain_amounts(table: Table, name: str) -> None:
    """Rewrite a column of amounts such as $1,234.50, so that the Scientist reads what we score."""
    cells = table.column(name)
    if all(is_missing(cells[row]) for row in np.flatnonzero(np.isnan(to_numbers(cells)))):
        return
    if plain := plain_amounts(cells, table.decimal):
        units = units_of(cells)
        if "%" not in units:  # $5 and 5 are the same amount, but 2% and 2 may not be.
            units.pop("", None)
        if len(units) > 1:
            raise InputError(
                f"{name!r} mixes units: it has {some(units.values())}. Write every row in one unit."
            )
        table.replace(name, plain)
    elif plain_amounts(cells, "."):
        example = next(cell for cell in cells if "," in cell or "." in cell)
        raise InputError(
            f"{name!r} is ambiguous: {example!r} could have a decimal or a thousands mark. "
            "Save it with decimal points and no thousands marks."
        )


def choose_metric(
    table: Table, names: list[str], sample: Table | None, settings: Settings, usual: str | None
) -> Metric:
    """The metric that the user names, else the task's `usual` one, else one that fits the targets.

    Targets that are amounts, such as $1,234.50, are rewritten as plain numbers.
    """
    metric = METRICS.get(settings.metric or usual or "")
    takes = _SUBMITTED.get(settings.submit or "") or (metric and metric.takes)
    if takes in (None, "numbers"):
        for name in names:
            use_plain_amounts(table, name)
    if settings.own_metric:
        takes = takes or _infer_metric(table, names, sample, whole_numbers="rmse").takes
        return own_metric(settings.own_metric[1], takes, direction(None, settings))
    metric = metric or _infer_metric(table, names, sample)
    if takes not in (None, metric.takes):
        raise InputError(
            f"The metric {metric.name} scores {metric.takes}, so --submit {settings.submit} does "
            "not fit. Leave it out, or choose another --metric."
        )
    return metric


def read_weights(table: Table, name: str, rows: Array) -> Array:
    """Each row's weight. Those of `rows` must be numbers, and not negative."""
    use_plain_amounts(table, name)
    cells = table.column(name)
    weights = to_numbers(cells)
    if len(wrong := rows[~(weights[rows] >= 0)]):
        raise InputError(
            f"--weight needs a number of 0 or more in each labelled row, but {name!r} is "
            f"{cells[wrong[0]][:60]!r} in data row {wrong[0] + 1}."
        )
    return weights


def _infer_metric(
    table: Table, names: list[str], sample: Table | None, whole_numbers: str | None = None
) -> Metric:
    """The usual metric for such targets, where there is no doubt of their kind."""
    metrics = {
        _usual_metric(name, Counter(table.column(name)), sample, whole_numbers) for name in names
    }
    if len(metrics) > 1:
        raise InputError(f"The targets {some(names)} are of different kinds. Give --metric.")
    return METRICS["mcrmse" if metrics == {"rmse"} and len(names) > 1 else metrics.pop()]


def read_labels(table: Table, name: str, metric: Metric, several: bool) -> Labels:
    """A target's values, or an error if the metric does not fit them."""
    cells = table.column(name)
    if all(map(is_missing, cells)):
        raise InputError(f"{name!r} is empty in every row of {table.file}. Check --target.")
    if metric.takes == "numbers":
        labels = Labels(Target(name, [], [name]), _numbers(name, cells, metric))
    else:
        classes, values = _classes(table, name, metric)
        columns = [name]
        if metric.takes == "probabilities" and len(classes) > 2:
            prefixed = several or not set(classes).isdisjoint(table.names)
            columns = [f"{name}_{each}" for each in classes] if prefixed else classes
        labels = Labels(Target(name, classes, columns), values)
    if np.nanmin(labels.values) == np.nanmax(labels.values):
        raise InputError(f"{name!r} has one value only, so there is nothing to predict.")
    return labels


def _usual_metric(
    name: str, counts: Counter[str], sample: Table | None, whole_numbers: str | None
) -> str:
    cells = [cell for cell in counts if not is_missing(cell)]
    numbers = to_numbers(cells)
    # Amounts that cannot be read, such as 1.5.0, are then refused by name.
    if len(cells) > _FEW and (np.isfinite(numbers).mean() > 0.5 or all(map(_is_wordless, cells))):
        return "rmse"
    count = len(set(_class_of_each(Counter({cell: counts[cell] for cell in cells})).values()))
    if sample and not sample.find(name) and len(sample.names) > count > 1:
        return "log_loss"
    if count == 2 and sample:
        guesses = map(to_number, sample.column(sample.find(name) or sample.names[-1]))
        if any(0 < guess < 1 for guess in guesses):
            return "auc"
    if count <= 2 or not np.isfinite(numbers).all():
        return "accuracy"
    if (numbers % 1).any() and count > len(set(numbers)):
        twins = [cell for cell in cells if (numbers == to_number(cell)).sum() > 1]
        raise InputError(
            f"{name!r} has {some(sorted(twins))}, which could be different classes or the same "
            "amount. For amounts give --metric rmse. For classes, put a letter before each label."
        )
    if (numbers % 1).any():
        return "rmse"
    if whole_numbers:
        return whole_numbers
    raise InputError(
        f"{name!r} has {count} whole numbers, which could be classes or amounts. "
        "Say which with --metric, such as accuracy or rmse."
    )


def _numbers(name: str, cells: list[str], metric: Metric) -> Array:
    values = to_numbers(cells)
    for row in np.flatnonzero(np.isnan(values)):
        if not is_missing(cells[row]):
            for_classes = [each.name for each in METRICS.values() if each.takes != "numbers"]
            raise InputError(
                f"--metric {metric.name} needs plain numbers, but {name!r} is {cells[row][:60]!r} "
                f"in data row {row + 1}. Mend such cells, or for classes choose "
                f"{', '.join(for_classes[:-1])} or {for_classes[-1]}."
            )
    if metric.logarithmic and np.nanmin(values) < 0:
        raise InputError(
            f"--metric {metric.name} does not fit {name!r}, which goes below 0. Try rmse."
        )
    return values


def _classes(table: Table, name: str, metric: Metric) -> tuple[list[str], Array]:
    cells = table.column(name)
    counts = Counter(cells)
    numeric = all(is_number(cell) or is_missing(cell) for cell in counts)
    # Among words, "None" and "NA" may well be classes.
    filled = Counter({c: n for c, n in counts.items() if (is_number(c) if numeric else fold(c))})
    class_of = _class_of_each(filled)
    order = sorted(set(class_of.values()), key=lambda label: (class_key(label), label))
    fractions = numeric and len(order) > _FEW and any(to_number(label) % 1 for label in order)
    if fractions or len(order) > min(_MOST_CLASSES, max(2, len(cells) // 2)):
        raise InputError(
            f"--metric {metric.name} is for classes, but {name!r} has {len(order):,} different "
            f"values in {len(cells):,} rows. Check --target, or for amounts choose rmse or mae."
        )
    _report_similar(table, name, class_of, numeric)
    if len(order) == 2 and not numeric:
        sizes = [sum(filled[c] for c in filled if class_of[c] == label) for label in order]
        negative = [_is_negative(fold(label)) for label in order]
        # A metric of the positive class alone is asked for to find the rarer class.
        rarer_first = bool(metric.of_positive) and sizes[0] < sizes[1]
        if negative[1] if negative[0] != negative[1] else rarer_first:
            order.reverse()
    index = {label: place for place, label in enumerate(order)}
    codes = {cell: index[label] for cell, label in class_of.items()}
    return order, np.fromiter((codes.get(cell, np.nan) for cell in cells), float)


def _class_of_each(counts: Counter[str]) -> dict[str, str]:
    """Each cell's class, in its most common spelling.

    Stray spaces and the `.0` of a whole number never make a class. Letter case does, as in the
    genotypes AA, Aa and aa, unless the other spellings are rare slips or the word is yes or no.
    """
    similar: dict[tuple[float, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for cell, _ in counts.most_common():
        plain = re.sub(r"^\+|(?<=\d)\.0*$", "", cell.strip()) if is_number(cell) else tidy(cell)
        similar[class_key(cell)][plain].append(cell)
    class_of: dict[str, str] = {}
    for (_, word), spellings in similar.items():
        groups = list(spellings.values())
        usual, *others = sorted((sum(counts[c] for c in cells) for cells in groups), reverse=True)
        slips = len(similar) > 1 and sum(others) <= max(1, usual * _MOST_SLIPS)
        if word and (slips or word in ("yes", "no", "true", "false")):
            groups = [list(chain(*groups))]
        class_of |= {cell: cells[0].strip() for cells in groups for cell in cells}
    return class_of


def _report_similar(table: Table, name: str, class_of: dict[str, str], numeric: bool) -> None:
    """Say which similar labels were merged and which were not. Numbers cannot be kept apart."""
    keys = Counter(map(class_key, classes := sorted(set(class_of.values()))))
    apart = [label for label in classes if keys[class_key(label)] > 1]
    if apart and numeric:
        raise InputError(
            f"{name!r} has the labels {some(apart)}, which code would read as the same number. "
            "If they are one class, spell it in one way. If not, put a letter before each label."
        )
    if apart:
        table.warnings.append(
            f"{some(apart, 10)} count as different classes of {name!r}. If they are not, spell "
            "each class in one way."
        )
    slips = {tidy(c): label for c, label in class_of.items() if not is_number(c)}
    if merged := [f"{c[:60]!r} as {to[:60]!r}" for c, to in slips.items() if c != tidy(to)]:
        table.notes.append(f"In {name!r}, counted {', '.join(merged[:5])}.")


def _is_wordless(cell: str) -> bool:
    return not any(map(str.isalpha, cell))


def _is_negative(label: str) -> bool:
    return label.replace("_", " ").replace("-", " ").partition(" ")[0] in {*_NEGATIVE, "not", "non"}
