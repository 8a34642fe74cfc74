"""What the terminal and the report call things, so that the two never disagree."""

import json
import time
from pathlib import PurePath
from typing import Any

from socratic.report.text import plural
from socratic.run.result import REFIT, STOPPED, Result
from socratic.run.settings import NO_MODEL
from socratic.run.transcript import Event

REPLAY = "Replay: the replies are stored and model-written. No model is called."
PARTLY_REPLAY = "Partly a replay: some of the replies are stored and model-written."
REPORTED = "reported, unverified"
UNPROOFREAD = "Proposed answer, not passed by Plato"
NEUTRAL = "A fixed neutral question: none of the advisor's own was left to pass on."

PLAN_PARTS = {
    "hypothesis": "Hypothesis",
    "methodology": "Method",
    "expected_outcome": "Expected outcome",
}
ANSWER_PARTS = {
    "problem": "Problem",
    "assumptions": "Assumptions",
    "steps": "Steps",
    "checks": "Checks it claims",
}
VERDICTS = {
    "approved": "approved",
    "questions": "not approved",
    "encouraged": "encouragement only",
    "opened": "gate opened without approval",
}
GATE_OPENERS = ("approved", "opened")
DEADLOCKS = {
    "rejected": "No approval after the last round: the plan is rejected.",
    "proceeded": "No approval after the last round: the plan goes ahead unapproved.",
}
STEERING = ("told", "excluded", "dropped", "resplit")  # Events that are never folded away.
CLOSING_REVIEWS = {
    "approved": "The closing review left no question open.",
    "doubts": "The closing review left questions open.",
    "unreviewed": "The closing report was not reviewed.",
}

_REASONS = {
    "experiments": "the budget of experiments is spent",
    "hours": "the budget of time is spent",
    "tokens": "the budget of tokens is spent",
    "cost": "the budget of money is spent",
    "turns": "the budget of turns is spent",
    "baseline": "the baseline is made, and no language model was called",
    "refit": "an earlier run's code was trained on more rows",
    "finish": "the Scientist chose to stop",
    "answer": "the analysts reached an answer",
    "stalled": "three sessions in a row scored no experiment",
    "stopped": "you stopped the run",
    "error": "an error stopped the run",
}
_SCORINGS = {
    "sealed": "sealed scoring",
    "command": "scored by your command",
    "repository": "edits scored by your command",
}
_SPLITS = {
    "random": "at random",
    "group": "so that rows with the same {} stay together",
    "time": "by {}, with the earliest for training",
    "duplicates": "so that copies of a row stay together",
}
_METRICS = {
    "rmse": "the typical miss, in the target’s own units. Large misses count most.",
    "mcrmse": "the typical miss, averaged over the targets. Large misses count most.",
    "rmsle": "the typical miss as a share of the true value: 0.1 is about 10%.",
    "mae": "the average miss, in the target’s own units.",
    "r2": "the share of the target’s variation that is explained. 1 is perfect.",
    "accuracy": "the share of rows that get the right class.",
    "f1": "how well {} is found, counting misses and false alarms. 1 is perfect.",
    "mcc": "how well predicted and true classes agree. 0 is chance, and 1 is perfect.",
    "auc": "how well the rows of {} are ranked above the rest. 0.5 is chance, and 1 is perfect.",
    "log_loss": "how far off the probability of {} is. 0 is perfect.",
}
_ACTORS = {"person": "you", "user": "you", "scientist": "the Scientist", "harness": "socratic"}
_STATUSES = {
    "running": "Still running",
    "waiting": "Waiting for an answer",
    "interrupted": "Interrupted before the end",
}


def names(start: Event) -> dict[str, str]:
    """What each role is called in this run."""
    if start.get("graph") == "dialogue":
        return {"socrates": "Socrates", "scientist": "Theaetetus", "proofreader": "Plato"}
    encourages = start.get("settings", {}).get("advisor") == "baseline-pi"
    advisor = "Advisor" if encourages else "Socrates"
    return {"scientist": "Scientist", "socrates": advisor, "proofreader": "Proofreader"}


def replay(result: Result, start: Event) -> str | None:
    """The label of a run with stored replies. A resume can hand any role to a real model."""
    if not result["replay"]:
        return None
    alone = start.get("replay") and len(set(start["models"].values())) == 1
    return REPLAY if alone else PARTLY_REPLAY


def task_name(subject: str) -> str:
    """A task's name without its parent folders, which a shared report should not reveal."""
    return PurePath(subject).name or subject


def targets(start: Event) -> str:
    """What a run predicts, if it has a target."""
    names = start.get("targets") or [start.get("settings", {}).get("target") or ""]
    return ", ".join(names[:3]) + (", …" if names[3:] else "")


def title(result: Result, start: Event, subject: str) -> str:
    """What a run is called: by its target, or else by its task or its question."""
    if result["graph"] == "dialogue":
        return subject
    return f"Predicting “{targets(start)}”" if targets(start) else task_name(subject)


def source(start: Event, subject: str) -> str:
    """The labelled table, with its folder or zip if it has one."""
    task, table = task_name(subject), start.get("table")
    return f"{task}/{table}" if table and table != task else task


def date(moment: float) -> str:
    return time.strftime("%d %B %Y", time.localtime(moment)).lstrip("0")


def split(chosen: dict[str, Any]) -> str:
    """How the rows were split, and why."""
    how = _SPLITS[chosen["by"]].format(" and ".join(chosen["columns"]))
    return f"The rows were split {how}" + (
        f": {chosen['why'].rstrip('.')}." if chosen["why"] else "."
    )


def is_split_by_time(result: Result) -> bool:
    """A forecast is not: it is fitted anew up to each cut-off."""
    return (result["split"] or {}).get("by") == "time" and not result["forecast"]


def actor(event: dict[str, Any]) -> str:
    """Who excluded an experiment or dropped a column."""
    return _ACTORS[event.get("by", "person")]


def action(event: Event) -> str:
    """What an `excluded`, a `dropped` or a `resplit` event did."""
    if event["kind"] == "resplit":
        return f"The Scientist split the rows again, by {', '.join(event['columns'])}"
    who = actor(event)[0].upper() + actor(event)[1:]
    if event["kind"] == "dropped":
        return f"{who} dropped {', '.join(event['columns'])}"
    return f"{who} {'excluded' if who == 'You' else 'retracted'} experiment {event['id']}"


def conditions(start: Event) -> str:
    """How the run is scored, reviewed and confined."""
    facts, settings = [], start["settings"]
    if start["graph"] == "research":
        direction = "higher" if start["maximize"] else "lower"
        facts.append(f"{start['metric'] or 'score'}, {direction} is better")
        facts.append(_SCORINGS.get(start["scoring"], f"scores are {REPORTED}"))
        if (advisor := settings.get("advisor", "socrates")) != "socrates":
            facts.append(f"advisor: {advisor}")
        if settings.get("search") == "tree":
            facts.append(f"tree search, {plural(settings['workers'], 'worker')}")
    facts.append("no sandbox" if start["sandbox"] == "none" else f"sandbox: {start['sandbox']}")
    return " · ".join(facts)


def state(result: Result) -> str:
    """A run's status, except that one which was stopped has not failed."""
    return str(STOPPED if result["reason"] == STOPPED else result["status"])


def outcome(result: Result) -> str:
    """Where the run stands, and why."""
    status, reason = result["status"], result["reason"]
    if status in _STATUSES:
        return _STATUSES[status]
    if reason == STOPPED and status == "failed":
        return f"You stopped the run before it had {_missing(result)}"
    lead = "Finished" if status == "finished" else "Failed"
    if status == "failed" and reason != "error":
        lead = f"Ended without {_missing(result)}"
    if status == "failed" and reason == "baseline":
        return "Failed: the baseline could not be made"
    return f"{lead}: {_REASONS.get(reason, reason)}"


def _missing(result: Result) -> str:
    if any(each["excluded"] for each in result["experiments"]):
        return "an experiment to deliver"
    return "a scored experiment" if result["graph"] == "research" else "a passed answer"


def has_only_baseline(result: Result) -> bool:
    """Whether a run has made its baseline, and needs a model to go on."""
    return (result["status"], result["reason"]) == ("finished", "baseline")


def has_no_agents(result: Result, start: Event) -> bool:
    """Whether it is a refit, or a run of the baseline alone at any stage."""
    model = start.get("settings", {}).get("scientist_model")
    return bool(result["reason"] == REFIT or model == NO_MODEL)


def unfinished(result: Result) -> str:
    """What became of work that has no result, in a run that is not going on."""
    return "stopped" if result["reason"] == STOPPED else "interrupted"


def review(experiment: dict[str, Any]) -> str:
    """The outcome of an experiment's review."""
    if not experiment["rounds"]:
        return "not reviewed"
    return "approved" if experiment["approved"] else "unapproved"


def edit_verdict(edit: dict[str, Any]) -> str:
    """What became of an experiment on a codebase."""
    if not edit["repeats"]:
        return "no editable file changed"
    return "kept" if edit["wins"] else "not kept"


def score_titles(result: Result) -> dict[str, str]:
    """The kinds of score that any experiment has, each with its title."""
    claimed = REPORTED.capitalize() if result["scoring"] == "reported" else "Claimed"
    titles = {"validation": "Validation", "holdout": "Holdout", "claimed": claimed}
    experiments = result["experiments"]
    return {key: titles[key] for key in titles if any(e[key] is not None for e in experiments)}


def meaning(kind: str, result: Result, start: Event) -> str:
    """What a kind of score is, for a reader who meets its name for the first time."""
    settings = start.get("settings", {})
    if kind == "claimed":
        return "the score that an experiment’s own code gave. Nobody has checked it."
    if kind == "holdout" and settings.get("holdout_command"):
        role = "can only veto the patch" if result["scoring"] == "repository" else "chose nothing"
        return f"the score from your second command, which no agent saw and which {role}."
    if kind == "holdout" and is_split_by_time(result):
        return "the latest rows, kept out of training and of every choice."
    if kind == "holdout":
        return "rows kept out of training and of every choice, so expect this score on new rows."
    if result["scoring"] in ("command", "repository"):
        return "the score from your score command, which chose the best experiment."
    return "rows kept out of training, whose score guided the search and so may flatter."


def metric_meaning(result: Result, start: Event) -> str | None:
    """What a built-in metric measures. A command or function of the user may share its name."""
    is_ours = result["scoring"] == "sealed" and ":" not in (start["settings"].get("metric") or "")
    if not is_ours or result["metric"] not in _METRICS:
        return None
    positive = start.get("positive")
    return _METRICS[result["metric"]].format(f"“{positive}”" if positive else "a class")


def session_purpose(session: Event) -> str:
    """What a session of a tree search is for, or else why the one before it ended."""
    if not (move := session.get("move")):
        return str(session["why"]) if session["number"] > 1 else ""
    if not move["parents"]:
        return "a draft"
    noun = "experiments" if len(move["parents"]) > 1 else "experiment"
    return f"{move['kind']} {noun} {' and '.join(map(str, move['parents']))}"


def changed_parts(before: Event, after: Event) -> dict[str, str]:
    """The parts of a plan whose words changed, with their labels."""
    return {
        key: label for key, label in PLAN_PARTS.items() if before[key].split() != after[key].split()
    }


def argument(call: dict[str, Any], *, whole: bool = False) -> str:
    """What a tool was given. Unless `whole`, a path or a command stands for all of it."""
    args = call["args"]
    if not whole and (main := args.get("path") or args.get("command")):
        return str(main)
    texts = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in args.items()
    }
    if len(texts) == 1:
        return "".join(texts.values())
    return "\n".join(
        name + (":\n" if "\n" in text else ": ") + text for name, text in texts.items()
    )
