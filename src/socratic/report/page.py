"""`report.html`: a run on one page, built from its folder alone."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from socratic.report import wording
from socratic.report.budgets import budgets
from socratic.report.findings import delivery, findings
from socratic.report.grouping import by_speaker, plan_sections, steps_of
from socratic.report.html import environment
from socratic.report.plan_changes import reworded
from socratic.report.plot import score_axes
from socratic.report.records import record_reader
from socratic.report.tree import tree_of
from socratic.run.folder import RunFolder, write_whole
from socratic.run.keys import known_keys, redact
from socratic.run.result import Result, best_experiment, deciding_score, summarize
from socratic.run.transcript import Event, map_text, read_events

_REFRESH_SECONDS = 5.0
# The most characters shown of all tool calls together, and again of all logs and diffs.
_TEXT_BUDGET = 1_000_000
_pages = cache(environment)


def refresh_report(folder: RunFolder, warn: Callable[[str], None], *, always: bool = False) -> None:
    """Write a live run's report, unless it is only seconds old."""
    report = folder.report
    if always or not report.exists() or time.time() - report.stat().st_mtime > _REFRESH_SECONDS:
        try:
            write_report(folder, live=True)
        except OSError:
            raise
        except Exception as error:  # A view of the run is not worth the run.
            warn(f"The report could not be written: {error!r}")


def write_report(folder: RunFolder, *, live: bool | None = None) -> Path:
    """Write the run as it stands. A caller that drives the run says whether it is `live`."""
    write_whole(folder.report, render_report(folder, live=live))
    return folder.report


def render_report(folder: RunFolder, *, live: bool | None = None) -> str:
    events = read_events(folder.transcript)
    result = summarize(folder, events, live=live)
    template = _pages().get_template(f"{result['graph']}.html")
    values = template_values(folder, events, result)
    # The live page updates each `part` of a template by itself. A report just holds them.
    return template.render(values, layout="run.html", live=False, part=lambda *_, caller: caller())


def template_values(folder: RunFolder, events: list[Event], result: Result) -> dict[str, Any]:
    """What the templates show of a run, in a report and on the live page."""
    research = result["graph"] == "research"
    starts = [event for event in events if event["kind"] == "start"]
    start = starts[-1] if starts else {}
    subject = start.get("subject") or folder.read_manifest()["subject"]
    # Where the run is, where it was before a fork or a move, and where its task is.
    paths = [folder.root, *(each["settings"]["out"] for each in starts), research and subject]
    # Redact before any text is shortened, since half a key or path would not be recognised.
    hide = _redactor([Path(path) for path in paths if path])
    result, steps = map_text(hide, result), map_text(hide, steps_of(events))
    if result["question"]:  # An open question has a place of its own.
        del steps[max(index for index, step in enumerate(steps) if step["kind"] == "question")]
    shared = {
        "result": result,
        "start": start,
        "subject": redact(subject),
        "hide": hide,
        "wording": wording,
        "replay": wording.replay(result, start),
        "names": wording.names(start or result),
        "budgets": budgets(result, start.get("settings", {})),
        "call_limit": _limit_each(sum(step["kind"] == "call" for step in steps), most=4000),
    }
    if not research:
        return shared | {"steps": steps, "by_speaker": by_speaker(steps)}
    scores, sections = {each["id"]: each for each in result["experiments"]}, plan_sections(steps)
    return shared | {
        "plan_sections": sections,
        "shown_plans": range(1, len(sections) + 1),
        "scores": scores,
        "best": best_experiment(result),
        "deciding": deciding_score(result["scoring"]),
        "record_of": record_reader(folder, scores, _limit_each(len(scores), most=32_000), hide),
        "tree": tree_of(sections) if any(step["kind"] == "launch" for step in steps) else {},
        "axes": score_axes(result),
        "reworded": reworded,
        "findings": findings(result),
        "delivery": delivery(result),
    }


def _limit_each(parts: int, *, most: int) -> int:
    """Characters for each part. It changes only by halving, so cached diffs stay valid for long."""
    while most > 250 and 2 * most * parts > _TEXT_BUDGET:
        most //= 2
    return most


def _redactor(paths: list[Path]) -> Callable[[str], str]:
    """A function that removes keys and these absolute paths, which tracebacks would reveal."""
    keys = known_keys()
    paths = sorted(paths, reverse=True)  # `run2` must go before `run`.
    names = {str(path): path.name for path in paths if path.is_absolute() and len(path.parts) > 2}

    def hide(text: str) -> str:
        for path, name in names.items():
            text = text.replace(path, name)
        return redact(text, keys)

    return hide
