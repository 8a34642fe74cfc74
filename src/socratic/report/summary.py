"""How a run ends in the terminal: what it found, what it used, and what to do next."""

import shlex
from pathlib import Path
from typing import Any

from socratic.report import wording
from socratic.report.event_text import Lines, prose, warning
from socratic.report.findings import findings, predict_command
from socratic.report.status import budgets
from socratic.report.stream import BLANK, Styled
from socratic.report.text import duration, money, number, one_line, plural
from socratic.run.folder import RunFolder
from socratic.run.result import STOPPED, Result, kept_edits
from socratic.run.settings import MCP_CLIENT, flag
from socratic.run.transcript import Event

_MOST_FILES = 10
_STYLES = {"finished": "bold green", "failed": "bold red"}


def summary(result: Result, start: Event) -> list[Styled]:
    names, replay = wording.names(start or result), wording.replay(result, start)
    style = _STYLES.get(wording.state(result), "bold yellow")
    sections = [
        [Styled(wording.outcome(result), style, shape="rule")],
        _about(result, start),
        list(_answer(result, names)),
        _experiments(result, start) if result["experiments"] else [],
        findings(result),
        [Styled(replay, "dim")] if replay else [],
        _usage(result, names) if replay != wording.REPLAY else [],
        [warning(text) for text in result["warnings"]],
        [Styled(f"Error: {result['error']}", "red")] if result["error"] else [],
        _files(result),
        list(_next_step(result, start.get("settings", {}))),
    ]
    return [line for section in sections if section for line in (BLANK, *section)]


def _about(result: Result, start: Event) -> list[Styled]:
    if not (targets := wording.targets(start)):
        return []
    text = f"The target is {targets}, of {wording.source(start, start['subject'])}."
    return [Styled(f"{text} {wording.split(result['split'])}" if result["split"] else text)]


def _answer(result: Result, names: dict[str, str]) -> Lines:
    if not (answer := result["answer"] or result["proposed_answer"]):
        return
    if result["graph"] == "research":
        yield from (Styled("The Scientist's summary", "bold"), prose(answer))
        return
    if result["answer"]:
        yield from (Styled("Answer", "bold green"), prose(answer))
    else:
        yield from (Styled(wording.UNPROOFREAD, "bold yellow"), prose(answer))
    for key, label in wording.ANSWER_PARTS.items():
        if text := (result["explanation"] or {}).get(key):
            yield from (BLANK, Styled(label, "bold"), prose(text))
    yield from (BLANK, Styled("Tool calls that ran", "bold"))
    calls = [
        f"{names[call['speaker']]} ▸ {call['name']} {one_line(wording.argument(call))}"
        for call in result["tool_calls"] or []
    ]
    yield from (Styled(call, "", 2, "cut") for call in calls or ["none"])


def _experiments(result: Result, start: Event) -> list[Styled]:
    titles, kept = wording.score_titles(result), kept_edits(result["experiments"])
    rows, styles = [["#", *titles.values(), "Review", "Hypothesis"]], ["dim"]
    for each in result["experiments"]:
        marks = {  # The first that holds is shown.
            "best": each["id"] == result["best"],
            "excluded": each["excluded"],
            "failed": each["status"] == "failed",
            "kept": each in kept,
            "ruled out": each.get("edit", {}).get("wins"),  # It holds an excluded edit.
        }
        label = f"{each['id']} {next(filter(marks.get, marks), '')}".strip()
        about = one_line(each["hypothesis"] or "", 100)
        rows.append([label, *(number(each[key]) for key in titles), wording.review(each), about])
        styles.append("bold" if marks["best"] else "red" if marks["failed"] else "")
    table = _aligned(rows, range(1, len(titles) + 1))
    lines = [Styled(row, style, shape="cut") for row, style in zip(table, styles, strict=True)]
    explained = [key for key in ("holdout", "claimed") if key in titles]
    meanings = [f"{titles[key]} means {wording.meaning(key, result, start)}" for key in explained]
    return lines + [Styled(text, "dim") for text in meanings]


def _usage(result: Result, names: dict[str, str]) -> list[Styled]:
    rows = [
        [
            names[role],
            plural(used["calls"], "call"),
            f"{used['input_tokens']:,} tokens in",
            f"{used['output_tokens']:,} out",
            "price unknown" if used["cost"] is None else money(used["cost"]),
        ]
        for role, used in result["usage"].items()
    ]
    table = [*_aligned(rows, range(1, 5)), f"Running time: {duration(result['seconds'])}"]
    return [Styled(row, "dim") for row in table]


def _files(result: Result) -> list[Styled]:
    report = RunFolder(Path(result["run"])).report
    predict = shlex.join(predict_command(result, _run_argument(result)))
    places = {
        "Submission:": result["submission"],
        "Patch:": result["patch"],
        "Apply it:": result["apply"],
        "Or fetch it:": result["fetch"],
        "Report:": report if report.exists() else None,
        "Run folder:": result["run"],
        "Run it again:": result["rerun"],
        "Predict:": predict if result["predictor"] else None,
    }
    lines = [
        *places.items(),
        *(("Saved:", path) for path in result["files"][-_MOST_FILES:]),
    ]
    return [Styled(f"{label:<14}{text}", shape="whole") for label, text in lines if text]


def _next_step(result: Result, settings: dict[str, Any]) -> Lines:
    if wording.has_only_baseline(result):
        yield Styled("To have agents try to beat it:", "bold")
        command = ["socratic", "resume", _run_argument(result), "--model", "MODEL"]
        yield Styled(shlex.join(command), indent=2, shape="whole")
    if result["status"] not in ("waiting", "interrupted", "failed") and result["reason"] != STOPPED:
        return
    folder = RunFolder(Path(result["run"]))
    if folder.transcript.exists() and not folder.checkpoints.exists():
        why = "Python or Studio drove this run, and only its thread there can go on."
        yield Styled(why, "bold")
        return
    arguments = [_run_argument(result)]
    if result["status"] == "waiting":
        yield Styled("To answer the question:", "bold")
        arguments += ["--answer", "YOUR ANSWER"]
    elif spent := budgets(result, settings).get(result["reason"]):
        yield Styled("To go on with a larger budget:", "bold")
        arguments += [flag(spent.setting), spent.doubled]
    else:
        yield Styled("To go on once that is mended:" if result["error"] else "To go on:", "bold")
    if settings.get("scientist_model") == MCP_CLIENT and result["status"] != "waiting":
        server = shlex.join(["socratic", "mcp", "TASK", "--out", *arguments])
        yield Styled(f"Have the coding agent's host start `{server}`,", indent=2)
        yield Styled("or give the Scientist's part to a model:", indent=2)
        arguments += ["--scientist-model", "MODEL"]
    yield Styled(shlex.join(["socratic", "resume", *arguments]), indent=2, shape="whole")


def _run_argument(result: Result) -> str:
    """The run's path, in a form that no command takes for a flag."""
    run: str = result["run"]
    return f"./{run}" if run.startswith("-") else run


def _aligned(rows: list[list[str]], figures: range) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if column in figures else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
