"""A study's figures as text, so that the terminal and the page never disagree."""

import math
from typing import NamedTuple

from socratic.evals.outcome import IN_USE, Run
from socratic.evals.summary import SCORES, Row, Summary
from socratic.report import wording
from socratic.report.text import duration, interval, money, number, one_line, plural, tokens

NAME_COLUMNS = ("Task", "Condition", "Comparison", "Control")  # The others hold figures.
_RESEARCH_COUNTS = {
    "Experiments": "experiments",
    "Rounds": "rounds",
    "Tool calls in review": "review_calls",
}
_DIALOGUE_COUNTS = {"Turns": "turns", "Tool calls": "calls"}
_MATCHED_COUNTS = {"Rounds": "rounds", "Advice tokens": "advice_tokens", "All tokens": "tokens"}


class Table(NamedTuple):
    id: str
    title: str
    note: str
    rows: list[dict[str, str]]  # Each cell under its column's title.


def tables(summary: Summary) -> list[Table]:
    research, scores = summary["graph"] == "research", summary["scores"]
    unit = "seed" if research else "question"
    all_holdout = all(task["measure"] == "holdout" for task in summary["tasks"].values())
    found = [
        Table(
            "scores",
            "Holdout scores" if all_holdout else "Scores",
            f"The mean over {unit}s, failed runs included. The arrow points to the better side.",
            [_scores_row(each, summary["tasks"][each["task"]]) for each in scores],
        ),
        Table(
            "in-use",
            "Headline and score in use",
            "The headline is the holdout score that a run reported for what it delivered. In use "
            "is that predictor's score on new rows, as they stand when a prediction is wanted. "
            "Where there is none, or it fails on them, the constant guess stands in.",
            [_in_use_row(e) for e in scores if summary["tasks"][e["task"]]["measure"] == IN_USE],
        ),
        Table(
            "within",
            "Within each task",
            f"Paired by {unit}. A positive gain is good, whatever the metric. Each interval stands "
            "alone: where nothing differs, one in twenty still leaves out zero.",
            [_within_row(each) for each in summary["comparisons"]],
        ),
        Table(
            "across",
            "Across tasks",
            "Each task counts once. One task can carry the mean, so read the median beside it.",
            [_across_row(each) for each in summary["overall"] if len(summary["tasks"]) > 1],
        ),
        Table(
            "gaps",
            "Claimed and earned",
            "Means over each run's best experiment, so without the failed runs. "
            "The overclaim is how much better the claim was than the holdout.",
            [_gaps_row(each) for each in scores if any(each[key] is not None for key in SCORES)],
        ),
        Table(
            "effort",
            "Effort",
            "The mean of a run.",
            [_effort_row(each, research) for each in scores if each["tokens"] is not None],
        ),
        Table(
            "matching",
            "How closely the control matches",
            "The control's mean beside Socrates's. It copies the rounds, and the length of the "
            "advice that reaches the Scientist (at four characters a token). It calls no model, so "
            "all tokens are not matched.",
            [_matching_row(each) for each in summary["matching"]],
        ),
    ]
    return [table for table in found if table.rows]


def headline(summary: Summary) -> str:
    counts = [f"{summary[key]:,} {key}" for key in ("scored", "failed", "unfinished")]
    spent = f"{tokens(summary['tokens'])} tokens"
    if summary["cost"] is not None:
        spent += f", {money(summary['cost'])}"
    models = ", ".join(summary["models"])
    return f"{plural(summary['runs'], 'run')} of {models}: {', '.join(counts)}. {spent}."


def score_label(rule: Row) -> str:
    """What a task's score is, and which direction is better."""
    name = f"{rule['measure']} {rule['metric']}".removeprefix("correct ")
    if rule["measure"] == IN_USE:
        name = f"{rule['metric']} in use"
    return f"{name}, {'higher' if rule['maximize'] else 'lower'} is better"


def outcome_text(run: Run) -> str:
    """A run's outcome, in a few words."""
    if run["outcome"] == "unfinished":
        why = run["error"] or ("Not started." if run["status"] == "new" else "Interrupted.")
        return f"unfinished. {one_line(why, 300)}"
    if run["outcome"] == "failed" and run["status"] == "finished":
        return "failed. What it delivered got no score."
    if run["outcome"] == "failed":
        return f"failed. {wording.outcome(run)}."
    if run["graph"] == "dialogue":
        return "right" if run["score"] else "wrong"
    return number(run["score"]) + (" (flagged: it loads the labels)" if run["flagged"] else "")


def _scores_row(scores: Row, rule: Row) -> Row:
    return {
        "Task": f"{scores['task']} ({rule['metric']} {'↑' if rule['maximize'] else '↓'})",
        "Condition": scores["condition"],
        "Mean": number(scores["mean"]),
        "95% interval": interval(scores["interval"]) if scores["interval"] else "–",
        "Runs": f"{scores['runs'] - scores['unfinished']}/{scores['runs']}",
        "Failed": str(scores["failed"]),
    }


def _in_use_row(scores: Row) -> Row:
    figures = {"Headline": number(scores["headline"]), "In use": number(scores["mean"])}
    return {"Task": scores["task"], "Condition": scores["condition"], **figures}


def _within_row(comparison: Row) -> Row:
    gain, ends = comparison["gain"], comparison["interval"] or []
    largest = max(map(abs, [gain, *ends])) or 1
    places = max(2 - math.floor(math.log10(largest)), 0)  # The largest gets three digits.
    return {
        "Task": comparison["task"],
        "Comparison": _comparison_name(comparison),
        "Gain": f"{gain:,.{places}f}",
        "95% interval": " to ".join(f"{end:,.{places}f}" for end in ends) or "–",
        "Change": _percent(comparison["improvement"]),
        "Wins": f"{comparison['wins']}/{comparison['pairs']}",
        "Verdict": comparison["verdict"],
    }


def _across_row(overall: Row) -> Row:
    return {
        "Comparison": _comparison_name(overall),
        "Wins": f"{overall['wins']}/{overall['tasks']}",
        "Median": _percent(overall["median_improvement"]),
        "Mean": _percent(overall["mean_improvement"]),
        "95% interval": " to ".join(map(_percent, overall["interval"] or [])) or "–",
        "Verdict": overall["verdict"],
    }


def _gaps_row(scores: Row) -> Row:
    figures = {key.title(): number(scores[key]) for key in (*SCORES, "overclaim")}
    return {"Task": scores["task"], "Condition": scores["condition"], **figures}


def _effort_row(scores: Row, research: bool) -> Row:
    counts = _RESEARCH_COUNTS if research else _DIALOGUE_COUNTS
    return {
        "Task": scores["task"],
        "Condition": scores["condition"],
        **{title: f"{scores[key]:.1f}" for title, key in counts.items()},
        "Tokens": tokens(round(scores["tokens"])),
        "Cost": "–" if scores["cost"] is None else money(scores["cost"]),
        "Time": duration(scores["seconds"]),
    }


def _matching_row(matching: Row) -> Row:
    row = {"Task": matching["task"], "Control": matching["condition"]}
    for title, key in _MATCHED_COUNTS.items():
        control, socrates = matching["baseline-pi"][key], matching["socrates"][key]
        shown = [f"{n:.1f}" if key == "rounds" else tokens(round(n)) for n in (control, socrates)]
        row[title] = " of ".join(shown) + (f" ({control / socrates:.0%})" if socrates else "")
    return row


def _comparison_name(comparison: Row) -> str:
    # Both have the same model, which is named once.
    return f"{comparison['condition']} vs {comparison['baseline'].partition(' ')[0]}"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{value:+,.1f}%"
