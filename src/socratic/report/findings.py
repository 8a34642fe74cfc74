"""What a research run found and delivers, in the same words wherever it is told."""

from collections.abc import Iterator
from typing import Any

from socratic.report.stream import Styled
from socratic.report.text import interval, number
from socratic.report.wording import REPORTED
from socratic.run.result import Result, best_experiment

_NO_PATCH = "Nothing beat the baseline, so there is no patch."


def findings(result: Result) -> list[Styled]:
    """The main figures in bold, each with what qualifies it. There are none without a score."""
    if result["baseline"]:
        headline, *rest = _against_baseline(result)
        return [Styled(headline, "bold"), *map(Styled, rest)]
    return list(_best_scores(result)) if result["best"] else []


def delivery(result: Result) -> str | None:
    """Where the delivered predictions came from."""
    if result["refit"] is None:
        return None
    if result["refit"]:
        what = "submission" if result["submission"] else "predictor"
        source = _members(result) or "the best experiment"
        return f"The {what} comes from {source}, refitted on all labelled rows."
    if result["predictor"]:
        return "The refit on all labelled rows did not succeed, so a scored model is delivered."
    if not result["submission"]:
        return "The refit on all labelled rows did not succeed."
    return "The refit did not succeed, so the submission is the best experiment's own predictions."


def change(comparison: dict[str, Any]) -> str:
    return f"{number(comparison['before'])} → {number(comparison['after'])}"


def gain(comparison: dict[str, Any]) -> str:
    size, before, ends = comparison["gain"], comparison["before"], comparison["interval"]
    share = f" ({abs(size / before):.1%})" if before else ""
    text = f"a {'gain' if size >= 0 else 'loss'} of {number(abs(size))}{share}"
    if not ends:
        return text
    spread = f"95% interval{'' if size >= 0 else ' of the gain'} {interval(ends)}"
    return f"{text}, {spread}, {comparison['repeats']} runs of each"


def _best_scores(result: Result) -> Iterator[Styled]:
    best, metric = best_experiment(result), result["metric"] or "score"
    title = f"Best: experiment {best['id']}"
    if result["scoring"] == "reported":
        yield Styled(f"{title}, {metric} {number(best['claimed'])} ({REPORTED})", "bold")
    else:
        yield Styled(f"{title}, validation {metric} {number(best['validation'])}", "bold")
    if best["within_noise"]:
        yield Styled("Its gain over the best before it is within noise.")
    delivered = result["delivered"] or best
    if members := _members(result):
        score = number(delivered["validation"])
        yield Styled(f"Delivered: {members}, validation {metric} {score}", "bold")
    if delivered["holdout"] is not None:
        ends = delivered["holdout_interval"]
        spread = f" (95% interval {interval(ends)})" if ends else ""
        yield Styled(f"Holdout: {number(delivered['holdout'])}{spread}", "bold")
        if (constant := (result["constant"] or {}).get("holdout")) is not None:
            yield Styled(f"A constant guess scores {number(constant)} on the holdout.")
    if source := delivery(result):
        yield Styled(source)


def _members(result: Result) -> str | None:
    """What is delivered, unless it is the best experiment alone."""
    weights = result["delivered"]["experiments"] if result["delivered"] else {}
    if len(weights) > 1:
        shares = ", ".join(f"{each} ({weight:.0%})" for each, weight in weights.items())
        return f"an ensemble of experiments {shares}"
    return next((f"experiment {each}" for each in weights if int(each) != result["best"]), None)


def _against_baseline(result: Result) -> list[str]:
    """For a codebase: the headline, then what qualifies it."""
    best, final, metric = result["best"], result["gain"], result["metric"] or "score"
    baseline = f"Baseline: {metric} {number(result['baseline']['validation'])}"
    if result["patch"] and final:
        found = final["validation"]
        lines = [f"Best: experiment {best}, {metric} {change(found)}"]
        lines.append(f"Measured afresh: {gain(found)}.")
        if holdout := final["holdout"]:
            doubt = "" if holdout["wins"] else " The holdout does not confirm the gain."
            lines.append(f"Holdout: {change(holdout)}, {gain(holdout)}.{doubt}")
        return lines
    if result["patch"]:
        return [
            baseline,
            f"Best: experiment {best}, {metric} {number(result['delivered']['validation'])}",
            "The run was stopped before this was measured afresh, so its gain is unconfirmed.",
        ]
    if final:
        lost = f"Experiment {final['experiment']} was kept, but did not hold when measured afresh"
        return [_NO_PATCH, baseline, f"{lost}: {gain(final['validation'])}."]
    if best:
        when = "once it has been measured afresh, when the run goes on to its end"
        return [baseline, f"Experiment {best} is the best so far. It becomes a patch {when}."]
    return [_NO_PATCH, baseline] if result["reason"] and result["experiments"] else [baseline]
