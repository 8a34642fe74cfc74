"""The commands and their flags. Each setting's flag is made from its field."""

import argparse
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any, Literal, NoReturn, get_args, get_origin

from socratic.run.errors import InputError
from socratic.run.settings import FIXED_KEYS, TASK_KEYS, Settings, flag, names_with

_GROUPS = ("run", "models", "task", "protocol", "search", "budgets", "code")
_MODELS_BUDGETS = (
    "experiments",
    "max_tokens",
    "max_cost",
    "turns",
    "tool_timeout",
    "request_timeout",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="socratic",
        description="Research agents that are questioned before they run, and scored on rows "
        "that they cannot see. Try `socratic demo`.",
    )
    parser.add_argument("--version", action="version", version=version("socratic-graph"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, *, views: bool = True) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if views:
            _add_views(command)
        return command

    demo = add("demo", "Watch a run. It needs no key: with no model named, replies are replayed.")
    demo.add_argument("--dialogue", action="store_true", help="Show the dialogue instead.")
    _add_settings(demo, without=("file", "match"))

    research = add("research", "Run reviewed experiments on a table or a task folder.")
    research.add_argument("task", metavar="TASK", help="A table, or a folder with data.")
    _add_settings(research, without=("file",), unlisted=("turns",))

    baseline = add("baseline", "Make a model of a table with no language model, and so no key.")
    baseline.add_argument("task", metavar="TASK", help="A table, or a folder with data.")
    unlisted = [
        name for group in ("models", "protocol", "search") for name in names_with("group", group)
    ]
    _add_settings(baseline, without=("file", "baseline"), unlisted=(*unlisted, *_MODELS_BUDGETS))

    mcp = add("mcp", "Serve MCP on stdio, so that a coding agent is the Scientist.", views=False)
    mcp.add_argument(
        "task", metavar="TASK", nargs="?", help="With none, Socrates reviews any plan."
    )
    _add_settings(mcp, without=("file",), unlisted=("turns", "scientist_model", "tool_calls"))

    ask = add("ask", "Have two analysts and a proofreader answer a question.")
    ask.add_argument("question", metavar="QUESTION", help="With an earlier --out, a follow-up.")
    _add_settings(ask, without=(), unlisted=names_with("research_only", True))

    resume = add("resume", "Go on with a run, also with a larger budget or another model.")
    resume.add_argument("run", metavar="RUN")
    resume.add_argument("--answer", metavar="TEXT", help="Your reply, or a follow-up question.")
    _add_settings(resume, without=("out", "match"), unlisted=FIXED_KEYS)

    fork = add("fork", "Start a new run from an old one as it was after an experiment.")
    fork.add_argument("run", metavar="RUN")
    fork.add_argument("--after", metavar="EXPERIMENT", type=int, required=True)
    fork.add_argument("--out", metavar="RUN2", required=True, help="The new run's folder.")
    _add_settings(fork, without=("out", "file", "turns", "match"), unlisted=FIXED_KEYS)

    tell = add("tell", "Give a run's agents a standing note.", views=False)
    exclude = add("exclude", "Rule out an experiment, so that it is not delivered.", views=False)
    drop = add("drop", "Drop columns, and rule out the experiments that read them.", views=False)
    stop = add("stop", "End a run now, and deliver its best so far.", views=False)
    for command in (tell, exclude, drop, stop):
        command.add_argument("run", metavar="RUN")
        command.add_argument("--json", action="store_true", help="Print the result on stdout.")
    tell.add_argument("text", metavar="TEXT")
    exclude.add_argument("experiment", metavar="EXPERIMENT", type=int)
    drop.add_argument("columns", metavar="COLUMNS", help="Their names, with commas between.")
    for command in (exclude, drop):
        command.add_argument("--why", metavar="TEXT", default="", help="The agents are told this.")

    predict = add("predict", "Predict new rows with a run's model.", views=False)
    score = add("score", "Score a run's model on newly labelled rows.", views=False)
    refit = add("refit", "Train a run's model again, with newly labelled rows.", views=False)
    for command in (predict, score, refit):
        _add_new_rows(command, may_lack_rows=command is predict)
    predict.add_argument(
        "--out", metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet or .json, in place of stdout."
    )
    score.add_argument("--json", action="store_true", help="Print the score as JSON.")
    refit.add_argument("--out", metavar="RUN2", required=True, help="The new run's folder.")
    refit.add_argument("--json", action="store_true", help="Print the result as JSON.")

    add("show", "Print a run's conversation and result.").add_argument("run", metavar="RUN")
    add("report", "Write RUN/report.html.", views=False).add_argument("run", metavar="RUN")

    studio = add("studio", "Serve both graphs to LangGraph Studio.", views=False)
    studio.add_argument("--port", type=int, default=2024, help="The port on 127.0.0.1 (2024).")
    studio.add_argument("--no-browser", action="store_true", help="Do not open Studio's page.")

    web = add("web", "Watch, steer and start runs in a browser.", views=False)
    web.add_argument("folder", metavar="FOLDER", nargs="?", default="runs", help="Of runs (runs).")
    web.add_argument("--port", metavar="N", type=int, help="On 127.0.0.1 (8399, or a free one).")
    web.add_argument("--no-browser", action="store_true", help="Only print the address.")

    study = add("eval", "Run a study of tasks, advisors and seeds, and report on it.")
    study.add_argument("study", metavar="STUDY.toml", help="A study file, or a shipped one's name.")
    study.add_argument("--out", metavar="DIR", help="The study's folder. Run again to go on.")
    study.add_argument("--jobs", metavar="N", type=int, default=1, help="Runs at a time (1).")
    study.add_argument("--ray", dest="cluster", metavar="ADDRESS", help="Run on this Ray cluster.")
    study.add_argument("--langsmith", action="store_true", help="Upload the study to LangSmith.")
    _add_settings(study, without=("out", "seed", "file", "match", "advisor", "ray", *TASK_KEYS))
    return parser


def given_settings(options: argparse.Namespace) -> Settings:
    """The settings that the flags give, over those of the environment."""
    values = vars(options)
    return Settings(**{name: values[name] for name in Settings.model_fields if name in values})


def _add_new_rows(command: argparse.ArgumentParser, *, may_lack_rows: bool) -> None:
    command.add_argument("run", metavar="RUN")
    command.add_argument(
        "table",
        metavar="TABLE",
        nargs="?" if may_lack_rows else None,
        help="The rows, in any form of a training table. Or a folder with them as test.csv, and "
        "with newer side tables under their old names."
        + " Under --horizon, none means the next periods."
        * may_lack_rows,
    )
    command.add_argument("--encoding", metavar="NAME", help="Such as cp1250, if not the run's.")
    command.add_argument("--python", metavar="PATH", help="The model's, if not the run's.")
    command.add_argument("--sandbox", choices=("auto", "none"), help="With none, not confined.")


def _add_views(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="Print the result alone on stdout.")
    detail = command.add_mutually_exclusive_group()
    for name, purpose in (("quiet", "Show only the ending."), ("verbose", "Fold nothing away.")):
        detail.add_argument(
            flag(name), dest="verbosity", action="store_const", const=name, help=purpose
        )
    command.set_defaults(verbosity="normal")


def _add_settings(
    command: argparse.ArgumentParser, without: Iterable[str], unlisted: Iterable[str] = ()
) -> None:
    """Add the flags. An `unlisted` one is taken but not shown, as it is of no use here."""
    for title in _GROUPS:
        group = command.add_argument_group(title)
        for name in names_with("group", title):
            if name not in without:
                flags = _flags(name)
                # Python 3.11's argparse cannot print an exclusive group whose flags are all hidden.
                exclusive = len(flags) > 1 and name not in unlisted
                holder = group.add_mutually_exclusive_group() if exclusive else group
                for spelling, options in flags:
                    hidden: dict[str, Any] = {"help": argparse.SUPPRESS} if name in unlisted else {}
                    holder.add_argument(spelling, dest=name, default=None, **options | hidden)


def _flags(name: str) -> list[tuple[str, dict[str, Any]]]:
    field = Settings.model_fields[name]
    purpose, metavar = field.description or "", name.split("_")[-1].upper()
    kinds = (field.annotation, *get_args(field.annotation))
    if name == "maximize":
        return [
            ("--maximize", {"action": "store_true", "help": "A higher score is better."}),
            ("--minimize", {"action": "store_false", "help": "A lower score is better."}),
        ]
    if field.default is True:
        meaning = f"Turn this off: {purpose[0].lower()}{purpose[1:]}"
        return [(flag(f"no_{name}"), {"action": "store_false", "help": meaning})]
    if bool in kinds:
        return [(flag(name), {"action": "store_true", "help": purpose})]
    if field.default == [] or name == "drop":  # A second --drop must not undo the first.
        return [(flag(name), {"action": "append", "metavar": metavar, "help": purpose})]
    choices = [value for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
    if choices:
        purpose += f" One of {', '.join(choices)}."
    if field.default is not None:
        purpose += f" ({field.default})"
    number = int in kinds or float in kinds
    return [(flag(name), {"metavar": "N" if number else metavar, "help": purpose})]
