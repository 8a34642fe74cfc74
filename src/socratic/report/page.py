"""`report.html`: a run on one page, built from its folder alone."""

import json
import time
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from socratic.report import findings, wording
from socratic.report.charts import axes_for, score_axes, tree_of
from socratic.report.files import embedder, kept_files
from socratic.report.grouping import PlanSection, by_speaker, plan_sections, steps_of
from socratic.report.html import environment
from socratic.report.status import budgets
from socratic.report.text import as_displayed, reworded, shorten
from socratic.run.diffs import diff_files, read_both_ends, read_text_files
from socratic.run.folder import RunFolder, write_whole
from socratic.run.keys import known_keys, redact
from socratic.run.result import Result, best_experiment, deciding_score, parents_of, summarize
from socratic.run.transcript import Event, map_text, read_events

_REFRESH_SECONDS = 5.0
# The most characters shown of all tool calls together, and again of all logs and diffs.
_TEXT_BUDGET = 1_000_000
_MARKS = {"+": "added", "-": "removed", " ": "same"}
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
    values |= {"layout": "run.html", "live": False, "address_of": embedder(folder)}
    # The live page updates each `part` of a template by itself. A report just holds them.
    return template.render(values, part=lambda *_, caller: caller())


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
        "start": map_text(hide, start),
        "subject": redact(subject),
        "began": events[0]["time"] if events else None,
        "files": kept_files(folder, events),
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
    unfinished = _unfinished(folder, result, sections)
    attempts = scores | {each["id"]: each for each in unfinished.values()}
    return shared | {
        "plan_sections": sections,
        "shown_plans": range(1, len(sections) + 1),
        "scores": scores,
        "best": best_experiment(result),
        "deciding": deciding_score(result["scoring"]),
        "record_of": record_reader(folder, attempts, _limit_each(len(scores), most=32_000), hide),
        "unfinished": unfinished,
        "actions": [step for step in steps if step["kind"] in ("excluded", "resplit")],
        "holdout_plots": map_text(hide, _holdout_plots(result, events)),
        "axes_for": axes_for,
        "tree": tree_of(sections) if any(step["kind"] == "launch" for step in steps) else {},
        "axes": score_axes(result),
        "reworded": reworded,
        "findings": findings,
    }


def _holdout_plots(result: Result, events: list[Event]) -> list[dict[str, Any]]:
    ends = [event for event in events if event["kind"] == "end"]
    return (result["delivered"] and ends[-1].get("holdout_plots")) or []


def _unfinished(folder: RunFolder, result: Result, sections: list[PlanSection]) -> dict[int, Event]:
    """The `id` and `parents` of each attempt that has no result, by the place of its section."""
    found = {place: each.launch for place, each in enumerate(sections, 1) if each.launch}
    if found or not sections or not sections[-1].has_unfinished_attempt:
        return found
    done = [each["id"] for each in result["experiments"]]
    parents = [result["best"]] if result["scoring"] == "repository" else done[-1:]
    # No event names an attempt of a linear search before its end. It is a retry, or the next.
    attempt = sections[-1].experiment or {"id": len(done) + 1, "parents": [*filter(None, parents)]}
    return {len(sections): attempt} if folder.record(attempt["id"]).exists() else {}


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


class FileChange(NamedTuple):
    name: str
    added: int
    removed: int
    lines: list[tuple[str, str]]  # Blocks of lines, each `same`, `removed`, `added` or `gap`.


class Record(NamedTuple):
    parent: int | None  # The first.
    changes: list[FileChange] | None  # From that parent. None if no code was kept.
    log: str
    earlier_logs: list[str]  # Of the attempts that failed.


def record_reader(
    folder: RunFolder, experiments: dict[int, Any], limit: int, hide: Callable[[str], str]
) -> Callable[[int], Record]:
    """Reads an experiment's record, with about `limit` characters of its log and of its diff."""

    @cache
    def code_of(number: int) -> dict[str, str]:
        files = read_text_files(folder.record(number) / "code")
        return {name: hide(text) for name, text in files.items()}

    @cache
    def record_of(number: int) -> Record:
        code, parents = code_of(number), parents_of(experiments[number])
        if folder.changes(number).exists():
            diffs = map_text(hide, json.loads(folder.changes(number).read_bytes()))
        else:
            diffs = diff_files(code_of(parents[0]) if parents else {}, code) if code else {}
        changes = [_file_change(name, diff, limit // len(diffs)) for name, diff in diffs.items()]
        logs = [folder.record(number) / "log.txt", *sorted(folder.record(number).glob("log.?.txt"))]
        log, *earlier = (hide(as_displayed(read_both_ends(path, limit))) for path in logs)
        return Record(next(iter(parents), None), changes if code or diffs else None, log, earlier)

    return record_of


@lru_cache(maxsize=1024)  # A live run's report is written again and again from the same texts.
def _file_change(name: str, diff: str, limit: int) -> FileChange:
    lines = diff.removeprefix(f"--- {name}\n+++ {name}\n").split("\n")
    added, removed = (sum(line.startswith(sign) for line in lines) for sign in "+-")
    shown = shorten("\n".join(lines), limit).split("\n")
    blocks = groupby(shown, key=lambda line: _MARKS.get(line[:1], "gap"))
    return FileChange(name, added, removed, [(mark, "\n".join(block)) for mark, block in blocks])
