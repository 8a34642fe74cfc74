"""What the terminal and the report call things, so that the two never disagree."""

import json
from pathlib import PurePath
from typing import Any

from socratic.report.text import plural
from socratic.run.result import Result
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
STEERING = ("told", "excluded")  # The events that the person sends unasked.

_REASONS = {
    "experiments": "the budget of experiments is spent",
    "hours": "the budget of time is spent",
    "tokens": "the budget of tokens is spent",
    "cost": "the budget of money is spent",
    "turns": "the budget of turns is spent",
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


def outcome(result: Result) -> str:
    """Where the run stands, and why."""
    status, reason = result["status"], result["reason"]
    if status in _STATUSES:
        return _STATUSES[status]
    lead = "Finished" if status == "finished" else "Failed"
    if status == "failed" and reason != "error":
        missing = "a scored experiment" if result["graph"] == "research" else "a passed answer"
        if any(each["excluded"] for each in result["experiments"]):
            missing = "an experiment to deliver"
        lead = f"Ended without {missing}"
    return f"{lead}: {_REASONS.get(reason, reason)}"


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
