"""Every setting, declared once. The flags, the variables and the docs table follow from here."""

import difflib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from socratic.run import model_options
from socratic.run.decoding import decode
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder, user_path
from socratic.run.keys import environment

Role = Literal["scientist", "socrates", "proofreader"]
ROLES: tuple[Role, ...] = get_args(Role)
Advisor = Literal["socrates", "baseline-pi", "none", "naive", "adversarial", "human"]
Metric = Literal["rmse", "rmsle", "mae", "mcrmse", "r2", "accuracy", "f1", "mcc", "auc", "log_loss"]
Search = Literal["linear", "tree"]

DEFAULT_MAX_COST = 10.0
DEFAULT_UNPRICED_TOKENS = 5_000_000  # For all models without a price, unless --max-tokens is given.
MCP_CLIENT = "mcp-client"  # The Scientist's "model" under `socratic mcp`.
NO_MODEL = "none"  # The same under `socratic baseline`, which ends before any model is called.
_LISTS = ("file", "edit", "keep", "read", "env")  # Each also takes one value alone.


def _setting(
    group: str, default: Any, meaning: str, *, research_only: bool = False, **limits: Any
) -> Any:
    """A field. `--help` lists its flag under `group`, and those of `task` are keys of task.toml."""
    about = {"group": group, "research_only": research_only or group in ("task", "search")}
    return Field(default, description=meaning, json_schema_extra=dict[str, Any](about), **limits)


_research_setting = partial(_setting, research_only=True)


class Settings(BaseModel):
    """How a run behaves. A field that is not given comes from its `SOCRATIC_*` variable."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    out: str | None = _setting("run", None, "The run folder. By default a new one under runs/.")
    seed: int = _research_setting("run", 0, "Seed of the split.", ge=0, lt=2**32)

    model: str | None = _setting("models", None, "The model for every role, as provider:name.")
    scientist_model: str | None = _setting("models", None, "The Scientist's or Theaetetus's model.")
    socrates_model: str | None = _setting("models", None, "Socrates's model.")
    proofreader_model: str | None = _setting("models", None, "The proofreader's or Plato's model.")
    base_url: str | None = _setting(
        "models", None, "An OpenAI-compatible server for every model named without a provider."
    )
    model_option: list[str] = _setting(
        "models", [], "An option for the chat model, as [ROLE.]KEY=VALUE. Repeatable."
    )
    tool_calls: Literal["native", "text"] = _setting(
        "models", "native", "Use text for a model or server without tool calling."
    )

    target: str | None = _setting("task", None, "The column to predict, or several with commas.")
    metric: Metric | str | None = _setting(
        "task", None, "How predictions are scored: FILE.py:NAME, MODULE:NAME or a built-in."
    )
    submit: Literal["label", "probability"] | None = _setting(
        "task", None, "What a submission of classes holds, under a metric of your own."
    )
    id: str | None = _setting("task", None, "The column that names each row.")
    group: str | None = _setting("task", None, "Keep rows that share this column in one part.")
    time: str | None = _setting("task", None, "Train on the rows that this column puts first.")
    horizon: int | None = _setting(
        "task", None, "With --time: score forecasts of so many periods after a cut-off.", ge=1
    )
    series: str | None = _setting(
        "task", None, "With --horizon: the column that names each series, or several with commas."
    )
    split: Literal["auto", "random"] = _setting(
        "task", "auto", "Without --group or --time: whether the split is chosen by measurement."
    )
    positive: str | None = _setting(
        "task", None, "Of two classes, the one whose probability is predicted, and which f1 counts."
    )
    weight: str | None = _setting("task", None, "The column that weights each row's score.")
    drop: str | None = _setting("task", None, "Columns that agents never get, with commas.")
    keep: list[str] = _setting(
        "task", [], "A column or file that would be withheld, but agents may have. Repeatable."
    )
    encoding: str | None = _setting(
        "task", None, "The tables' text encoding, such as cp1250, where it is not Unicode."
    )
    header: bool = _setting(
        "task", True, "Whether a table's first row names its columns. If not, they are 1, 2, …"
    )
    goal: str | None = _setting("task", None, "What you want, in your own words.")
    file: list[str] = _setting("run", [], "A file for the analysts. It appears under data/.")

    scoring: Literal["sealed", "reported"] = _setting(
        "task", "sealed", "Whether a measured or a claimed score picks the best experiment."
    )
    score_command: str | None = _setting(
        "task", None, "Your own scorer. The last line that it prints is the score."
    )
    holdout_command: str | None = _setting(
        "task", None, "A second scorer, whose number no agent sees."
    )
    edit: list[str] = _setting(
        "task", [], "Makes the task a codebase: a glob of the files that may change. Repeatable."
    )
    check: str | None = _setting("task", None, "With --edit: a command that must pass, as tests.")
    score_label: str | None = _setting(
        "task", None, "With --edit: the score is the number after this text's last appearance."
    )
    repeats: int | None = _setting(
        "task", None, "Measurements of a score command that varies. By default 6.", ge=1
    )
    maximize: bool | None = _setting(
        "task", None, "Whether a higher score is better, where no metric says so."
    )

    advisor: Advisor = _setting("protocol", "socrates", "Who reviews each plan.")
    proofreader: bool = _setting("protocol", True, "Whether the proofreader takes part.")
    match: str | None = _research_setting(
        "protocol", None, "A run whose rounds and message lengths baseline-pi copies."
    )
    rounds: int = _research_setting(
        "protocol", 3, "Verdicts on one plan before it is a deadlock.", ge=1
    )
    on_deadlock: Literal["reject", "proceed", "ask"] = _research_setting(
        "protocol", "reject", "What happens to a plan that the last round did not approve."
    )
    experiments_per_session: int = _research_setting(
        "protocol", 3, "Experiments before the Scientist forgets.", ge=1
    )

    baseline: bool = _research_setting(
        "protocol", True, "Whether a model of the table that needs no language model comes first."
    )
    closing_review: bool = _research_setting(
        "protocol", True, "Whether the Scientist gets a last turn, and its report a review."
    )
    ensemble: bool = _research_setting(
        "protocol", True, "Whether a blend of experiments is delivered where it beats the best."
    )

    search: Search = _setting("search", "linear", "Whether experiments form one line or branch.")
    drafts: int = _setting("search", 3, "Experiments with no parent that begin a tree.", ge=1)
    workers: int = _setting(
        "search", 1, "Experiments at once. More than one implies tree.", ge=1, le=256
    )
    ray: str | None = _setting(
        "search", None, "A Ray cluster for the workers, as HOST:PORT or auto. It implies tree."
    )

    experiments: int = _research_setting("budgets", 10, "Budget of experiments.", ge=1)
    hours: float = _setting("budgets", 6, "Budget of running time.", gt=0)
    max_tokens: int | None = _setting(
        "budgets",
        None,
        "Budget of tokens, read and written. Models without a price get 5 million.",
        gt=0,
    )
    max_cost: float | None = _setting(
        "budgets", None, "Budget in US dollars. By default 10, where the price is known.", gt=0
    )
    turns: int = _setting("budgets", 30, "Budget of analysts' turns in a dialogue.", ge=1)

    tool_timeout: float = _setting("budgets", 120, "Seconds for one tool call.", gt=0)
    experiment_timeout: float = _research_setting(
        "budgets", 3600, "Seconds for one experiment.", gt=0
    )
    request_timeout: float = _setting("budgets", 600, "Seconds for one model request.", gt=0)

    sandbox: Literal["auto", "none"] = _setting("code", "auto", "Whether agents' code is confined.")
    network: bool = _setting("code", False, "Let agents' code use the network.")
    read: list[str] = _setting(
        "code", [], "A path that your commands and agents' code may also read. Repeatable."
    )
    env: list[str] = _setting(
        "code", [], "A variable that your commands and agents' code also get. Repeatable."
    )
    python: str | None = _setting("code", None, "The agents' interpreter. By default our own.")
    unattended: bool = _setting("protocol", False, "Never ask the person.")

    def __init__(self, **given: Any) -> None:
        given = {name: value for name, value in given.items() if value not in (None, "")}
        self._fill(_variables() | given)
        self._require_search(given.get("search"))
        # Only what the caller chose may override a task.toml or a stored run.
        self.model_fields_set.intersection_update(given)

    def _fill(self, values: Mapping[str, Any]) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_explain(error)) from None
        if self.workers > 1 or self.ray:
            self.__dict__["search"] = "tree"

    def _require_search(self, chosen: str | None) -> None:
        if chosen not in (None, self.search):
            raise InputError("--search linear has no workers. Leave out --workers and --ray.")

    @field_validator("out", "python", "match", *_LISTS, mode="before")
    @classmethod
    def _paths_as_text(cls, value: Any, info: Any) -> Any:
        if isinstance(value, list | tuple):
            return [os.fspath(item) if isinstance(item, Path) else item for item in value]
        value = os.fspath(value) if isinstance(value, Path) else value
        return [value] if info.field_name in _LISTS and isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            "a".encode(value or "utf-8")
        except LookupError:
            raise ValueError("give a text encoding, such as cp1250, cp1251 or gbk") from None
        return value

    @field_validator("metric")
    @classmethod
    def _known_metric(cls, value: str | None) -> str | None:
        """A file's path is made absolute, so that it means the same from any current folder."""
        if value is None or value in get_args(Metric):
            return value
        origin, _, name = value.rpartition(":")
        if origin.endswith(".py") and name.isidentifier():
            return f"{user_path(origin).absolute()}:{name}"
        if all(part.isidentifier() for part in (*origin.split("."), name)):
            return value
        raise ValueError(f"give {', '.join(get_args(Metric))}, FILE.py:NAME or MODULE:NAME")

    @field_validator("target", "series", "drop", mode="before")
    @classmethod
    def _join_columns(cls, value: Any) -> Any:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @field_validator("positive", mode="before")
    @classmethod
    def _label_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float) else value

    @field_validator("model_option", mode="before")
    @classmethod
    def _split_options(cls, value: Any) -> Any:
        """A variable holds several, with spaces between them."""
        return re.split(r"\s+(?=[\w.]+=)", value.strip()) if isinstance(value, str) else value

    @field_validator("model_option")
    @classmethod
    def _check_options(cls, entries: list[str]) -> list[str]:
        return model_options.checked(entries, ROLES)

    @classmethod
    def stored(cls, values: Mapping[str, Any]) -> Self:
        """The settings that a run stored. Today's environment has no say in them."""
        settings = cls.__new__(cls)
        settings._fill(values)
        return settings

    @classmethod
    def of_run(cls, folder: RunFolder) -> Self:
        """Those in a run's manifest, with the folder where it now lies: it may have been moved."""
        is_being_forked = not folder.manifest.exists() and folder.unfinished_fork.exists()
        path = folder.unfinished_fork if is_being_forked else folder.manifest
        return cls.stored(json.loads(path.read_bytes())["settings"] | {"out": str(folder.root)})

    def given(self) -> dict[str, Any]:
        """The fields that the caller set."""
        return self.model_dump(exclude_unset=True)

    def for_task(self, task: Path) -> Self:
        """These settings with the task folder's `task.toml`, which only given fields beat."""
        file = task / "task.toml"
        if not file.is_file():
            return self
        keys = by_field_name(read_toml(file), str(file))
        if unknown := sorted(set(keys) - set(TASK_KEYS)):
            raise InputError(f"{file} cannot set {unknown[0]!r}. It takes {', '.join(TASK_KEYS)}.")
        origin, _, name = str(keys.get("metric")).rpartition(":")
        if origin.endswith(".py"):
            if not (task / origin).resolve().is_relative_to(task.resolve()):
                raise InputError(f"{file} names the metric {origin}, which is outside its folder.")
            keys["metric"] = f"{(task / origin).resolve()}:{name}"
        return self.stored(self.model_dump() | keys | self.given())

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """These settings with the changes that a run under way can take."""
        new = self.stored(self.model_dump() | dict(changes))
        # Options that are not named again stay.
        options = model_options.checked(self.model_option + new.model_option, ROLES)
        new = new.model_copy(update={"model_option": options})
        if self.search == "tree" and changes.get("search") == "linear":
            raise InputError("A tree cannot become --search linear. Give --workers 1 instead.")
        new._require_search(changes.get("search"))
        for name in FIXED_KEYS:
            if getattr(new, name) != getattr(self, name):
                raise InputError(f"{flag(name)} cannot change within a run. Start a new one.")
        return new

    @property
    def own_metric(self) -> tuple[str, str] | None:
        """The file or module and the name of the function, if the metric is the user's own."""
        origin, _, name = (self.metric or "").rpartition(":")
        return (origin, name) if origin else None

    @property
    def scientist_is_client(self) -> bool:
        """Whether an MCP client plays the Scientist, and not a model that we call."""
        return self.scientist_model == MCP_CLIENT

    @property
    def baseline_only(self) -> bool:
        """Whether the run ends after its baseline. It goes on once a resume names a model."""
        return self.scientist_model == NO_MODEL

    def model_for(self, role: Role) -> str | None:
        """The name of the model that plays a role."""
        return getattr(self, f"{role}_model") or self.model


def names_with(key: str, value: object) -> tuple[str, ...]:
    """The settings of one `group`, or those that are `research_only`."""
    about: dict[str, Any] = {n: f.json_schema_extra for n, f in Settings.model_fields.items()}
    return tuple(name for name in about if about[name][key] == value)


# What a `task.toml` may set. A downloaded folder must not choose a server or lift the sandbox.
TASK_KEYS = names_with("group", "task")
# What a run was prepared with. Changing one later would make its scores incomparable.
FIXED_KEYS = (*TASK_KEYS, "seed")


def flag(name: str) -> str:
    """A field's spelling on the command line."""
    return "--" + name.replace("_", "-")


def read_toml(file: Path) -> dict[str, Any]:
    """A user's TOML file, as any editor saves it."""
    try:
        return tomllib.loads(decode(file.read_bytes()))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read {file} as TOML: {error}") from None


def by_field_name(table: Mapping[str, Any], source: str) -> dict[str, Any]:
    """A TOML table of settings, whose keys may be spelt as the flags are."""
    values = {name.replace("-", "_"): value for name, value in table.items()}
    if "minimize" in values:
        if "maximize" in values:
            raise InputError(f"{source} sets both maximize and minimize. Keep one.")
        values["maximize"] = not values.pop("minimize")
    return values


def _variables() -> dict[str, Any]:
    variables = environment()
    found: dict[str, Any] = {
        name: variables[variable]
        for name in Settings.model_fields
        if (variable := f"SOCRATIC_{name.upper()}") in variables
    }
    for name in found.keys() & {"file", "read", "env"}:
        found[name] = found[name].split(os.pathsep)
    return found


def _explain(error: ValidationError) -> str:
    fault = error.errors()[0]
    name = str(fault["loc"][0])
    if fault["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name, Settings.model_fields, n=1)
        return f"There is no setting {name!r}." + (f" Did you mean {near[0]!r}?" if near else "")
    if name == "model_option":  # The value is not shown, since it could be a key.
        cause = fault.get("ctx", {}).get("error")
        return str(cause or "model_option is a list of texts, each [ROLE.]KEY=VALUE.")
    value = json.dumps(fault["input"], default=str)
    return f"{flag(name)} (SOCRATIC_{name.upper()}) cannot be {value}. {fault['msg']}."
