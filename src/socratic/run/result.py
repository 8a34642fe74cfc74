"""The result of a run, read from its folder alone, so that a killed run has one too."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from socratic.run.folder import RunFolder
from socratic.run.locks import is_live
from socratic.run.transcript import Event, is_cut_short, read_events

Result = dict[str, Any]

STOPPED = "stopped"  # The `reason` after `socratic stop`.
REFIT = "refit"  # The `reason` of a run that `socratic refit` made.
BASELINE = 0  # Its number, where it stands among experiments.
EARLIER_SPLIT = "It was scored before the rows were split again."
EXIT_CODES = {"finished": 0, "failed": 1, "waiting": 3, "interrupted": 130}
_EXPERIMENT_FIELDS = (
    *("id", "session", "approved", "rounds", "status", "validation", "validation_interval"),
    *("claimed", "within_noise", "hypothesis"),
)
_EXPLANATION_FIELDS = ("problem", "assumptions", "steps", "checks")


def read_result(folder: RunFolder, *, live: bool | None = None) -> Result:
    """The run as it stands. A caller that drives the run says whether it is `live`."""
    return summarize(folder, read_events(folder.transcript), live=live)


def summarize(folder: RunFolder, events: list[Event], *, live: bool | None = None) -> Result:
    """The result after these events."""
    start = _last(events, "start")
    latest = _last(events, "start", "end", "question", "reply")
    # After an exclusion, a run that had ended holds nothing until it has delivered again.
    end = last_ending(events) if _last(events, "end", "excluded", "dropped") is latest else {}
    experiments = _experiments(events, end.get("holdouts") or {})
    best = best_of(experiments, start.get("scoring"), start.get("maximize"))
    if end.get("patch") is False:  # The last measurement of a codebase has the last word.
        best = None
    if end:
        # That nothing beats a codebase's baseline is a finding too.
        found = best or end.get("delivered") or any("edit" in each for each in experiments)
        succeeded = found if start.get("graph") == "research" else end["answer"]
        status = "finished" if succeeded and end["reason"] != "error" else "failed"
    elif latest.get("kind") == "question":
        status = "waiting"
    else:
        status = "running" if (is_live(folder) if live is None else live) else "interrupted"
    warnings = _warnings(events, end)
    if status == "interrupted" and _ends_in_mid_line(folder.transcript):
        warnings.append(
            "The transcript ends in mid-line, so the run's last events may be missing here. "
            "A resume restores its scores from the checkpoint."
        )
    baseline = end.get("baseline") or _baseline_so_far(events)
    standing = best or end.get("delivered") or baseline or {}
    best_score = standing.get(deciding_score(start.get("scoring")))
    proposal, closed = _last(events, "proposal", "problem"), closing_review(events)
    answered = "answer" in proposal and end.get("reason") == "answer"
    return {
        "status": status,
        "reason": end.get("reason"),
        "error": end.get("error"),
        "run": _shortest(folder.root),
        "graph": start.get("graph") or folder.read_manifest()["graph"],
        **{key: start.get(key) for key in ("metric", "maximize", "scoring", "sandbox")},
        "split": next((each["split"] for each in reversed(events) if each.get("split")), None),
        "dropped": [*(start.get("withheld") or []), *_dropped(events, best_score)],
        "closing_review": closed.get("outcome"),
        "doubts": closed.get("doubts", []),
        "replay": any(event.get("replay") for event in events),
        "best": best and best["id"],
        "experiments": sorted(experiments, key=lambda each: each["id"]),
        **{key: end.get(key) for key in ("constant", "forecast", "verdict", "refit", "predictor")},
        "delivered": end.get("delivered") or (_alone(best) if end and best else None),
        "rerun": shlex.join(["sh", str(folder.rerun)]) if end.get("rerun") else None,
        "submission": _shortest(folder.submission) if end.get("submission") else None,
        "baseline": baseline,
        **_codebase(folder, events, end),
        "files": [_shortest(folder.root / path) for path in kept_files(events)],
        "answer": end.get("answer"),
        "explanation": {key: proposal[key] for key in _EXPLANATION_FIELDS} if answered else None,
        "proposed_answer": None if answered else proposal.get("answer"),
        "tool_calls": _calls_that_ran(events) if start.get("graph") == "dialogue" else None,
        "question": latest["text"] if status == "waiting" else None,
        "usage": _usage(events),
        "seconds": round(events[-1]["seconds"], 1) if events else 0,
        "warnings": warnings,
    }


def open_question(events: list[Event]) -> str | None:
    """The question that has had no reply. A run that was stopped while it waited still has one."""
    last = _last(events, "question", "reply", "problem")
    return str(last["text"]) if last.get("kind") == "question" else None


def kept_files(events: list[Event]) -> list[str]:
    """The copies of what agents saved under `outputs/`, relative to the run folder."""
    paths = (path for event in events if event["kind"] == "files" for path in event["paths"])
    return list(dict.fromkeys(paths))


def closing_review(events: list[Event]) -> Event:
    """The `closed` event, unless an experiment, a new split or another last turn has come since."""
    latest = _last(events, "closed", "closing", "experiment", "resplit")
    return latest if latest.get("kind") == "closed" else {}


def _dropped(events: list[Event], best_score: float | None) -> list[dict[str, Any]]:
    """Where no experiment has a score, the baseline's stands in."""
    found = []
    for column, event in drops(events).items():
        place, before, after = events.index(event), event["before"], best_score
        if _last(events[place:], "resplit"):  # Scores of two splits do not compare.
            before = after = None
        elif before is None:
            last = _last(events[:place], "baseline", "end", "dropped", "resplit")
            before = (last.get("baseline") or last).get("validation")
        facts = {"by": event["by"], "why": event["why"], "before": before, "after": after}
        found.append({"column": column, **facts})
    return found


def drops(events: list[Event]) -> dict[str, Event]:
    """The event that first dropped each column. A resume can repeat one that came at the end."""
    first: dict[str, Event] = {}
    for event in events:
        for column in event["columns"] if event["kind"] == "dropped" else ():
            first.setdefault(column, event)
    return first


def reads_dropped(columns: list[str], why: str) -> str:
    """Why a drop excludes an experiment."""
    return f"It reads {' or '.join(columns)}, which was dropped: {why}"


def name_of(number: int, *, capital: bool = False) -> str:
    name = "the baseline" if number == BASELINE else f"experiment {number}"
    return name.capitalize() if capital else name


def counts(experiment: Mapping[str, Any]) -> bool:
    """Whether it has a score, and has not been excluded."""
    return experiment["status"] == "scored" and not experiment.get("excluded")


def _alone(best: dict[str, Any]) -> dict[str, Any]:
    scores = {key: best[key] for key in ("validation", "holdout", "holdout_interval")}
    return {"experiments": {str(best["id"]): 1.0}, **scores}


def _baseline_so_far(events: list[Event]) -> dict[str, Any] | None:
    """After a drop or a new split it has no score until it has run again."""
    last = _last(events, "baseline", "dropped", "resplit")
    return {"validation": last["validation"], "holdout": None} if "validation" in last else None


def _codebase(folder: RunFolder, events: list[Event], end: Event) -> Result:
    has_patch = end.get("patch") and end.get("gain")  # A stopped run may not have confirmed it.
    branch = end.get("branch") if has_patch else None
    source = _last(events, "start").get("subject", "")
    # From any other folder of a repository, `git apply` can succeed and change nothing.
    apply = ["git", "-C", source, "apply", str(folder.patch)]
    fetch = ["git", "-C", source, "fetch", str(folder.branch), f"{branch}:{branch}"]
    return {
        "gain": end.get("gain"),
        "patch": _shortest(folder.patch) if has_patch else None,
        "apply": shlex.join(apply) if has_patch else None,
        "branch": branch,
        "fetch": shlex.join(fetch) if branch else None,
    }


def _warnings(events: list[Event], end: Event) -> list[str]:
    """Each warning once, except those about a delivery that is no longer the run's."""
    outdated = [
        range(each["delivery_began"], each["event_id"])
        for each in events
        if each.get("delivery_began") and each is not end
    ]
    warnings = [
        each["text"]
        for each in events
        if each.get("warning") and not any(each.get("event_id", 0) in ids for ids in outdated)
    ]
    return list(dict.fromkeys(warnings))


def _ends_in_mid_line(transcript: Path) -> bool:
    size = transcript.stat().st_size if transcript.exists() else 0
    return is_cut_short(transcript, size)


def best_of(experiments: list[Any], scoring: str | None, maximize: bool | None) -> Any:
    """The best scored experiment not excluded, the earliest among equals. No holdout has a say."""
    scored = list(filter(counts, experiments))
    if any("edit" in each for each in scored):
        return _best_edit(experiments)
    key = deciding_score(scoring)
    return (max if maximize else min)(scored, key=lambda each: each[key], default=None)


def best_experiment(result: Result) -> dict[str, Any]:
    """The entry of `experiments` that `best` names. It is empty if there is no best."""
    return next((each for each in result["experiments"] if each["id"] == result["best"]), {})


def _best_edit(experiments: list[Any]) -> Any:
    """By gain, as times an hour apart do not compare."""
    return max(kept_edits(experiments), key=lambda each: each["edit"]["total_gain"], default=None)


def kept_edits(experiments: list[Any]) -> list[Any]:
    """The experiments on a codebase that won, on top of nothing excluded."""
    ruled_out, kept = set[int](), []
    for each in sorted(experiments, key=lambda each: each["id"]):
        edit = each.get("edit", {})
        if each.get("excluded") or ruled_out & {edit.get("against"), *each.get("parents", ())}:
            ruled_out.add(each["id"])
        elif edit.get("wins"):
            kept.append(each)
    return kept


def parents_of(experiment: Mapping[str, Any]) -> list[int]:
    """In format 1, which stored no parents, each experiment followed the one before."""
    number = experiment["id"]
    return list(experiment.get("parents", [number - 1] if number > 1 else []))


def nearest_scored(parents: list[int], experiments: list[Any]) -> Any:
    """The first parent or, if that failed, what it was built on."""
    by_id = {each["id"]: each for each in experiments}
    while parents and by_id[parents[0]]["status"] != "scored":
        parents = parents_of(by_id[parents[0]])
    return by_id[parents[0]] if parents else None


def deciding_score(scoring: str | None) -> str:
    """The field of an experiment that picks the best."""
    return "claimed" if scoring == "reported" else "validation"


def tokens_of(usages: Iterable[Any]) -> int:
    return sum(each["input_tokens"] + each["output_tokens"] for each in usages)


def add_usage(total: Any, call: Any) -> Any:
    """A role's usage after one more call. Its cost covers the calls that had a price."""
    total = total or {"calls": 0, "input_tokens": 0, "output_tokens": 0, "cost": None}
    costs = [cost for cost in (total["cost"], call["cost"]) if cost is not None]
    return {
        "calls": total["calls"] + 1,
        "input_tokens": total["input_tokens"] + call["input_tokens"],
        "output_tokens": total["output_tokens"] + call["output_tokens"],
        "cost": sum(costs) if costs else None,
    }


def last_ending(events: list[Event]) -> Event:
    """The `end` event, unless the run has gone on since."""
    latest = _last(events, "start", "end", "question", "reply")
    return latest if latest.get("kind") == "end" else {}


def _last(events: list[Event], *kinds: str) -> Event:
    return next((event for event in reversed(events) if event["kind"] in kinds), {})


def latest_experiments(events: list[Event]) -> list[Event]:
    """Each experiment's last attempt, in order of ending, with what was found out later.

    That is the reason if it is `excluded`, and whether it `reproduced` at a delivery.
    """
    latest: dict[int, Event] = {}
    for event in events:
        if event["kind"] == "experiment":
            latest.pop(event["id"], None)
            latest[event["id"]] = event
        elif event["kind"] == "resplit":
            for number, each in latest.items():
                latest[number] = {"excluded": EARLIER_SPLIT} | each | {"earlier_split": True}
    for event in events:
        if event["kind"] == "excluded" and event["id"] in latest:
            latest[event["id"]] = latest[event["id"]] | {"excluded": event["why"]}
        elif event["kind"] == "dropped":
            why = reads_dropped(event["columns"], event["why"])
            for number in latest.keys() & event["excluded"]:
                latest[number] = latest[number] | {"excluded": why}
        elif event["kind"] == "end":
            checked = event.get("reproduced") or {}
            for number in latest.keys() & map(int, checked):
                latest[number] = latest[number] | {"reproduced": checked[str(number)]}
    return list(latest.values())


def _experiments(events: list[Event], holdouts: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {key: event[key] for key in _EXPERIMENT_FIELDS}
        | {key: event[key] for key in ("edit",) if key in event}
        | {"holdout": None, "holdout_interval": None}
        | {key: event.get(key) for key in ("reproduced", "excluded")}
        | {"parents": parents_of(event)}
        | holdouts.get(str(event["id"]), {})
        for event in latest_experiments(events)
    ]


def _usage(events: list[Event]) -> dict[str, Any]:
    usage: dict[str, Any] = {}
    for event in events:
        if event["kind"] == "usage":
            usage[event["role"]] = add_usage(usage.get(event["role"]), event)
    return usage


def _calls_that_ran(events: list[Event]) -> list[dict[str, Any]]:
    calls, call = [], {}
    for event in events:
        if event["kind"] == "call":
            call = {key: event[key] for key in ("speaker", "name", "args")}
        elif event["kind"] == "output" and event["ran"] and event["name"] != "final_answer":
            calls.append(call | {"output": event["text"]})
    return calls


def _shortest(path: Path) -> str:
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
