"""A study file: the tasks, advisors, models, searches and seeds to cross, and the settings."""

import difflib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from socratic.run.errors import InputError
from socratic.run.folder import user_path
from socratic.run.settings import Search, Settings, by_field_name, read_toml

SHIPPED = Path(__file__).with_name("studies")
StudyAdvisor = Literal["none", "baseline-pi", "socrates", "naive", "adversarial"]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]

_SET_PER_RUN = {
    "advisor": "List `advisors` above [settings].",
    "seed": "Give `seeds` above [settings].",
    "out": "Give --out.",
    "ray": "Give --ray, which puts each whole run on a node.",
    "match": "The study matches baseline-pi to Socrates itself.",
    "unattended": "A study's runs never ask the person.",
}


class Entry(BaseModel):
    """One of `tasks`. Its other keys are settings for that task alone."""

    model_config = ConfigDict(extra="allow", str_strip_whitespace=True)

    path: str = Field(min_length=1)
    name: str | None = None


def _count_as_seeds(value: Any) -> Any:
    if isinstance(value, list):
        return value
    if not (str(value).isdecimal() and 1 <= int(value) <= 10_000):
        raise ValueError("Give a count from 1 to 10000, such as 5, or a list such as [0, 7]")
    return list(range(int(value)))


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("It lists one of them twice")
    return values


OrOne = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
OrPath = BeforeValidator(lambda value: value if isinstance(value, dict) else {"path": value})
OrCount = BeforeValidator(_count_as_seeds)
Distinct = AfterValidator(_distinct)
NotEmpty = Field(min_length=1)


class Study(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    tasks: Annotated[list[Annotated[Entry, OrPath]], NotEmpty, OrOne]
    advisors: Annotated[list[StudyAdvisor], NotEmpty, OrOne, Distinct] = []
    models: Annotated[list[Annotated[str, NotEmpty]], OrOne, Distinct] = []
    searches: Annotated[list[Search], OrOne, Distinct] = []
    seeds: Annotated[list[Seed], NotEmpty, OrCount, Distinct] = [0]
    questions: int | None = Field(None, ge=1)  # How many to take of each set of questions.
    cpus: float = Field(1, gt=0, allow_inf_nan=False)  # For each run on Ray, as are the GPUs.
    gpus: float = Field(0, ge=0, allow_inf_nan=False)
    settings: dict[str, Any] = {}


def find_study(name: str) -> Path:
    """The file at this path, or else the shipped study of this name."""
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}
    if (file := user_path(name)).is_file():
        return file.absolute()
    if found := shipped.get(name.removesuffix(".toml")):
        return found
    raise InputError(f"There is no study file {name}. The shipped ones are {', '.join(shipped)}.")


def read_study(file: Path) -> Study:
    try:
        return Study(**read_toml(file))
    except ValidationError as error:
        raise InputError(f"{file.name}: {_explain(error)}") from None


def settings_in(table: dict[str, Any]) -> dict[str, Any]:
    """A table of the file, under the names that `Settings` takes."""
    values = by_field_name(table, "The study")
    if values.get("unattended") is True:
        del values["unattended"]
    for name in values:
        if name in _SET_PER_RUN:
            raise InputError(f"A study cannot set `{name}`. {_SET_PER_RUN[name]}")
        if name in Study.model_fields:
            raise InputError(f"`{name}` belongs at the top of the study file, above any [table].")
    return values


def _explain(error: ValidationError) -> str:
    # A misspelt key also leaves the right one missing. Report the misspelling.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        near = difflib.get_close_matches(key.lower(), Study.model_fields, n=1)
        if key.replace("-", "_") in Settings.model_fields.keys() - _SET_PER_RUN.keys():
            return f"`{key}` belongs under [settings]."
        known = f"Did you mean `{near[0]}`?" if near else f"It has {', '.join(Study.model_fields)}."
        return f"A study has no `{key}`. {known}"
    if fault["type"] == "missing":
        return 'Name each task at the top, as in tasks = ["builtin:digits", { path = "my/task" }].'
    return f"`{key}` cannot be {fault['input']!r}. {fault['msg'].removeprefix('Value error, ')}."
