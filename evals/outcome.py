"""A run's result, with the score and the measures of effort that a study adds to it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from socratic.api.predict import open_predictor
from socratic.api.score import score_with
from socratic.evals.builtin import Builtin
from socratic.evals.run_specs import RunSpec
from socratic.run.errors import InputError, RunError
from socratic.run.folder import write_whole
from socratic.run.result import Result, best_experiment, summarize
from socratic.run.transcript import Event, read_events
from socratic.tasks.scoring.score import constant_scores
from socratic.tasks.task import Task

Run = dict[str, Any]

IN_USE = "in_use"  # The delivered predictor's score on rows as they would be in use.

_PROTOCOL_TOOLS = ("propose_experiment", "run_experiment", "finish", "final_answer")
_CHARACTERS_A_TOKEN = 4  # baseline-pi calls no model, so no provider counts its words.


@dataclass(frozen=True)
class ScoreRule:
    """How a task's runs are compared."""

    metric: str
    maximize: bool
    # The field of the best experiment that is a run's score, `IN_USE`, or `correct` for an answer.
    measure: str
    constant: float | None = None  # The sample submission's grade, where a command grades.

    def gain(self, score: float, baseline: float) -> float:
        return score - baseline if self.maximize else baseline - score


def read_run(spec: RunSpec, rule: ScoreRule) -> Run:
    """Its `outcome` is scored, failed (by the agents), or unfinished (an error or a stop)."""
    events = read_events(spec.folder.transcript)
    not_begun = [{"kind": "start", "graph": spec.task.graph, "seconds": 0}]
    result = summarize(spec.folder, events or not_begun, live=False)
    outcome, score = _outcome(spec, result, rule)
    flagged = _flagged(spec, events)
    for number in flagged:
        result["warnings"].append(f"Experiment {number} calls a loader that has the task's labels.")
    return result | {
        "status": result["status"] if events else "new",
        "task": spec.task.name,
        "advisor": spec.advisor,
        "seed": spec.seed,
        "search": spec.shared.search,
        "model": spec.model or spec.shared.model_for("scientist"),
        "condition": spec.condition,
        "item": spec.question and spec.question.id,
        **_effort(result, events),
        "outcome": outcome,
        "score": score,
        "headline": (result["delivered"] or {}).get("holdout"),
        "matched": bool(events and spec.folder.read_manifest()["settings"]["match"]),
        "flagged": flagged,
    }


def has_result(run: Run) -> bool:
    return bool(run["outcome"] != "unfinished")


def total_cost(parts: Iterable[dict[str, Any]]) -> float | None:
    """None unless every part has a known price."""
    costs = [part["cost"] for part in parts]
    return sum(costs) if costs and None not in costs else None


def _outcome(spec: RunSpec, result: Result, rule: ScoreRule) -> tuple[str, float | None]:
    if result["reason"] in (None, "error"):
        return "unfinished", None
    if spec.question:
        if result["status"] != "finished":
            return "failed", 0.0
        return "scored", float(spec.question.is_answered_by(result["answer"]))
    if rule.measure == IN_USE:
        if (score := _score_in_use(spec, result)) is not None:
            return "scored", score
    elif (score := best_experiment(result).get(rule.measure)) is not None:
        return "scored", score
    elif result["baseline"] and not result["best"]:  # The user keeps the untouched codebase.
        outcome = "scored" if result["status"] == "finished" else "failed"
        return outcome, result["baseline"][rule.measure]
    if Task.load(spec.folder).labelled and not spec.shared.holdout_command:
        return "failed", constant_scores(spec.folder)["holdout"]
    return "failed", rule.constant


def _score_in_use(spec: RunSpec, result: Result) -> float | None:
    """Measured once for each delivery. None if there is no predictor, or it fails on these rows."""
    source, path = spec.task.source, spec.folder.sealed / "in_use.json"
    if not (isinstance(source, Builtin) and source.in_use and result["predictor"]):
        return None
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    if stored.get("delivered") != result["delivered"]:
        try:
            with open_predictor(spec.folder.root, lambda remark: None, {}) as predictor:
                measured = score_with(predictor, source.in_use(spec.seed))
        except (InputError, RunError) as fault:
            result["warnings"].append(f"The predictor fails on rows as they are in use. {fault}")
            return None
        stored = {"delivered": result["delivered"], "score": measured["score"]}
        write_whole(path, json.dumps(stored))
    return float(stored["score"])


def _effort(result: Result, events: list[Event]) -> dict[str, Any]:
    verdicts = [event["text"] for event in events if event["kind"] == "verdict"]
    calls = review_calls = 0
    under_review = False
    for event in events:
        if event["kind"] in ("verdict", "deadlock", "session"):
            under_review = event.get("outcome") in ("questions", "encouraged")
        elif event["kind"] == "output" and event["ran"] and event["name"] not in _PROTOCOL_TOOLS:
            calls += 1
            review_calls += under_review
    usage = result["usage"].values()
    return {
        "rounds": len(verdicts),
        "turns": sum(event["kind"] == "turn" for event in events),
        "calls": calls,
        "review_calls": review_calls,
        "advice_tokens": sum(map(len, verdicts)) / _CHARACTERS_A_TOKEN,
        "tokens": sum(each["input_tokens"] + each["output_tokens"] for each in usage),
        "cost": total_cost(usage),
    }


def _flagged(spec: RunSpec, events: list[Event]) -> list[int]:
    """The experiments whose code, or a command on the way to them, would fetch the labels."""
    if not isinstance(spec.task.source, Builtin):
        return []
    flagged: set[int] = set()
    commands: list[str] = []
    for event in events:
        if event["kind"] == "call" and event["name"] in ("bash", "python", "run_experiment"):
            commands += map(str, event["args"].values())
        elif event["kind"] == "experiment":
            files = (spec.folder.record(event["id"]) / "code").rglob("*")
            code = [
                file.read_text("utf-8", errors="replace")
                for file in files
                if file.is_file() and file.suffix not in (".md", ".txt")
            ]
            if spec.task.source.is_loaded_by("\n".join(commands + code)):
                flagged.add(event["id"])
            commands = []
    return sorted(flagged)
