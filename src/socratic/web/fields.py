"""The forms' fields: what each is called, and how what is typed in one becomes a flag."""

import re
from collections.abc import Iterable, Mapping

from socratic.run.errors import InputError
from socratic.run.settings import flag

# By the name of the setting.
LABELS = {
    "target": "Target",
    "metric": "Metric",
    "drop": "Columns to drop",
    "keep": "Give the agents anyway",
    "positive": "Positive class",
    "split": "Split",
    "id": "Id",
    "group": "Group",
    "time": "Time",
    "horizon": "Horizon",
    "series": "Series",
    "weight": "Weight",
    "encoding": "Encoding",
    "no_header": "There is no header row",
    "goal": "Your goal",
    "model": "Model",
    "base_url": "Server",
    "file": "Files",
    "experiments": "Experiments",
    "turns": "Turns",
    "hours": "Hours",
    "max_tokens": "Tokens",
    "max_cost": "Dollars",
    "workers": "At a time",
    "advisor": "Socrates is",
    "on_deadlock": "On a deadlock",
    "why": "Why",
}
# A change to one of these changes what a run makes of the tables.
TASK_FIELDS = (
    *("target", "metric", "positive", "drop", "keep", "id", "weight", "encoding"),
    *("split", "group", "time", "horizon", "series"),
)
_COUNTS = ("experiments", "turns", "max_tokens", "workers", "horizon")
_EXAMPLES = {"hours": "1.5 or 1:30", "max_cost": "2.50 or 1000", "max_tokens": "250000 or 250k"}

_FLAG = re.compile(r"`?(?<![\w-])--([a-z]+(?:-[a-z]+)*)`?(?: \(SOCRATIC_\w+\))?")
_OTHER_FLAG = re.compile(r" \(or --[a-z-]+\)")
_CLOCK = re.compile(r"(\d+):([0-5]\d)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([., '])\d{3}(\1\d{3})*")
_DECIMAL = re.compile(r"\d+[.,]?\d*|[.,]\d+")
_MULTIPLES = {"k": 10**3, "m": 10**6}


def in_form_words(message: str) -> str:
    """A message of the command line, with a field's label in place of each flag that has one."""

    def label(match: re.Match[str]) -> str:
        name = match[1].replace("-", "_")
        return f"“{LABELS[name]}”" if name in LABELS else match[0]

    return _FLAG.sub(label, _OTHER_FLAG.sub("", message))


def settings_in(form: Mapping[str, str], names: Iterable[str]) -> dict[str, object]:
    """The values of those of these fields that are filled in."""
    return {name: _value(name, form[name]) for name in names if form.get(name)}


def flags_in(form: Mapping[str, str], names: Iterable[str]) -> list[str]:
    """The same as flags. Joined by `=`, no value is read as a flag."""
    return [
        f"{flag(name)}={each}"
        for name, value in settings_in(form, names).items()
        for each in (value if isinstance(value, list) else [value])
    ]


def _value(name: str, text: str) -> object:
    if name == "keep":
        return [each.strip() for each in text.split(",") if each.strip()]
    return amount(name, text) if name in (*_COUNTS, *_EXAMPLES) else text


def amount(name: str, text: str) -> float:
    """A budget as people type it. One that could mean two things, as 1,500 dollars, is refused."""
    value = _count(text) if name in _COUNTS else _fraction(name, text)
    if not value:
        example = _EXAMPLES.get(name, "5")
        raise InputError(f"“{LABELS[name]}” cannot be {text}. Type a number such as {example}.")
    return value


def _count(text: str) -> int | None:
    if _THOUSANDS.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if multiple := _MULTIPLES.get(text[-1].lower()):
        return round(multiple * (_decimal(text[:-1].strip()) or 0))
    return int(text) if text.isdecimal() else None


def _fraction(name: str, text: str) -> float | None:
    if name == "hours" and (clock := _CLOCK.fullmatch(text)):
        return int(clock[1]) + int(clock[2]) / 60
    return _decimal(text.strip("$ " if name == "max_cost" else "h "))


def _decimal(text: str) -> float | None:
    is_clear = _DECIMAL.fullmatch(text) and not _THOUSANDS.fullmatch(text)
    return float(text.replace(",", ".")) if is_clear else None
