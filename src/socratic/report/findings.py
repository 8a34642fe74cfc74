"""What a research run found and delivers, in the same words wherever it is told."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from socratic.report import wording
from socratic.report.stream import Styled
from socratic.report.text import interval, number, one_line, rough
from socratic.run.result import REFIT, Result, best_experiment

_NO_PATCH = "Nothing beat the baseline, so there is no patch."
_NAIVE = "the seasonal naive forecast"
_THE_BASELINE = "the baseline"
_NO_MODEL = "made with no language model"
_LEANED_ON = 6


class ScoreRow(NamedTuple):
    name: str
    detail: str
    scores: dict[str, Any]  # With the keys of an experiment's scores.

    @property
    def kinds(self) -> list[str]:
        kinds = ("holdout", "validation", "claimed")
        return [kind for kind in kinds if self.scores.get(kind) is not None]


def findings(result: Result) -> list[Styled]:
    """The main figures in bold, each with what qualifies it. There are none without a score."""
    lines: list[Styled] = []
    if result["scoring"] == "repository" and result["baseline"]:
        headline, *rest = against_baseline(result)
        lines = [Styled(headline, "bold"), *map(Styled, rest)]
    elif result["reason"] == REFIT:
        lines = [Styled(unscored(result), "bold")]
    elif result["best"] or result["delivered"]:
        lines = list(_best_scores(result))
    doubts = [Styled(f"Open doubt: {text}", "yellow") for text in result["doubts"]]
    return lines + doubts


def score_rows(result: Result) -> list[ScoreRow]:
    """What is delivered, or else the best so far, and below it what it should beat."""
    best, baseline, rows = best_experiment(result), result["baseline"], []
    is_codebase = result["scoring"] == "repository"
    if result["reason"] == REFIT:
        return []
    if result["patch"] and result["gain"]:
        parts = {key: found for key in ("holdout", "validation") if (found := result["gain"][key])}
        after, before = ({key: parts[key][when] for key in parts} for when in ("after", "before"))
        rows, baseline = [ScoreRow("With the patch", f"experiment {best['id']}", after)], before
    elif delivered := result["delivered"]:
        scores = best | delivered if result["scoring"] == "reported" else delivered
        rows = [ScoreRow("Delivered", _members(result), scores)]
    elif best:
        detail = f"experiment {best['id']}, best of {len(result['experiments'])}"
        rows = [ScoreRow("Best so far", detail, best)]
    if is_shown := rows and rows[0].detail == _THE_BASELINE:
        rows[0] = rows[0]._replace(detail=f"{_THE_BASELINE}, {_NO_MODEL}")
    if baseline and not (is_shown and rows[0].scores["validation"] == baseline["validation"]):
        detail = "the untouched code" if is_codebase else _NO_MODEL
        rows.append(ScoreRow("Baseline", _NAIVE if result["forecast"] else detail, baseline))
    if result["constant"] and result["forecast"]:
        if not baseline:  # The baseline is the same forecast.
            rows.append(ScoreRow("Seasonal naive", "the value a season before", result["constant"]))
    elif result["constant"]:
        rows.append(ScoreRow("Constant guess", "one answer for every row", result["constant"]))
    return rows


def predict_command(result: Result, run: str) -> list[str]:
    """A forecast needs no table, unless it reads a column whose future only the user knows."""
    needs_table = not result["forecast"] or result["forecast"]["needs"]
    return ["socratic", "predict", run, *["NEW.csv"] * bool(needs_table)]


def unscored(result: Result) -> str:
    """For a run that `socratic refit` made."""
    return (
        f"The predictor comes from {_members(result)}, refitted on {result['delivered']['rows']:,} "
        "labelled rows. None was held out, so it has no score until `socratic score` measures one."
    )


def leans_on(result: Result) -> dict[str, float]:
    """The columns whose shuffling costs the delivered model most, with each one's cost."""
    losses = (result["delivered"] or {}).get("leans_on") or {}
    leading = sorted(losses, key=losses.__getitem__, reverse=True)[:_LEANED_ON]
    return {name: losses[name] for name in leading if losses[name] > 0}


def dropped(result: Result) -> list[str]:
    """A sentence for each column that was dropped or withheld."""
    sentences = []
    for each in result["dropped"]:
        text = f"{each['column']} was dropped by {wording.actor(each)}"
        text += f": {one_line(each['why'], 300).rstrip('.')}." if each["why"] else "."
        if each.get("before") is not None and each.get("after") is not None:
            text += f" Best validation score, before and after: {change(each)}."
        sentences.append(text)
    return sentences


def delivery(result: Result) -> str | None:
    """Where the delivered predictions came from."""
    if result["refit"] is None:
        return None
    if result["refit"]:
        what = "submission" if result["submission"] else "predictor"
        return f"The {what} comes from {_members(result)}, refitted on all labelled rows."
    if result["forecast"]:
        return "No forecaster is delivered, as none was fitted on the latest rows."
    return "The delivered model is the one that was scored. It was not refitted on all rows."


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
    if (afresh := result["delivered"] or {}).get("repeats"):
        yield Styled(
            f"Best: experiment {best['id']}, {metric} {number(afresh['validation'])}", "bold"
        )
        yield Styled(
            f"Its score varies, so that is the mean of {afresh['repeats']} fresh runs (95% "
            f"interval {interval(afresh['validation_interval'])}). It won with "
            f"{number(best['validation'])}."
        )
    elif best:
        score = f"validation {metric} {number(best['validation'])}"
        if result["scoring"] == "reported":
            score = f"{metric} {number(best['claimed'])} ({wording.REPORTED})"
        yield Styled(f"Best: experiment {best['id']}, {score}", "bold")
    if best.get("within_noise"):
        yield Styled("It is within noise of the best experiment before it.")
    if not (delivered := result["delivered"]):
        return
    if list(delivered["experiments"]) != [str(result["best"])]:
        score = number(delivered["validation"])
        yield Styled(f"Delivered: {_members(result)}, validation {metric} {score}", "bold")
    if delivered["holdout"] is not None:
        ends = delivered["holdout_interval"]
        spread = f" (95% interval {interval(ends)})" if ends else ""
        yield Styled(f"Holdout: {number(delivered['holdout'])}{spread}", "bold")
    baseline = (result["baseline"] or {}).get("holdout")
    if baseline not in (None, delivered["holdout"]) and not result["forecast"]:
        yield Styled(f"On all columns, the baseline scores {number(baseline)} on the holdout.")
    if verdict := result["verdict"]:
        yield Styled(verdict["text"], "bold" if verdict["outcome"] == "better" else "bold yellow")
    elif (constant := (result["constant"] or {}).get("holdout")) is not None:
        other = _NAIVE.capitalize() if result["forecast"] else "A constant guess"
        yield Styled(f"{other} scores {number(constant)} on the holdout.")
    if losses := leans_on(result):
        columns = ", ".join(f"{name} ({rough(loss)})" for name, loss in losses.items())
        yield Styled(f"It leans on, with the {metric} lost when each is shuffled: {columns}.")
    yield from map(Styled, dropped(result))
    if source := delivery(result):
        yield Styled(source)


def _members(result: Result) -> str:
    """The experiments that are delivered. Number 0 is the baseline."""
    weights = result["delivered"]["experiments"] if result["delivered"] else {result["best"]: 1}
    if len(weights) == 1:
        return _THE_BASELINE if "0" in weights else f"experiment {next(iter(weights))}"
    shares = ", ".join(f"{each} ({share:.0%})" for each, share in weights.items() if each != "0")
    with_baseline = f" and {_THE_BASELINE} ({weights['0']:.0%})" if "0" in weights else ""
    noun = "experiments" if len(weights.keys() - {"0"}) > 1 else "experiment"
    return f"an ensemble of {noun} {shares}{with_baseline}"


def against_baseline(result: Result) -> list[str]:
    """For a codebase: the headline, then what qualifies it."""
    best, final, metric = result["best"], result["gain"], result["metric"] or "score"
    baseline = f"Baseline: {metric} {number(result['baseline']['validation'])}"
    steps = (final or {}).get("steps", [])
    each_step = list(map(_step, steps)) if len(steps) > 1 else []
    if result["patch"] and final:
        found = final["validation"]
        lines = [f"Best: experiment {best}, {metric} {change(found)}"]
        lines.append(f"Measured afresh: {gain(found)}.")
        if holdout := final["holdout"]:
            doubt = "" if holdout["wins"] else " The holdout does not confirm the gain."
            lines.append(f"Holdout: {change(holdout)}, {gain(holdout)}.{doubt}")
        return lines + each_step
    if final:
        advice = f"`socratic exclude {result['run']} N` delivers the steps before experiment N."
        return [_why_no_patch(final), baseline, *each_step, *([advice] if each_step else [])]
    if best:
        when = "once it has been measured afresh, when the run goes on to its end"
        last = result["experiments"][-1]["id"]
        now = f" `socratic resume {result['run']} --experiments {last}` does that now."
        unconfirmed = f"Experiment {best} is the best so far, but its gain is unconfirmed."
        return [
            baseline,
            f"{unconfirmed} It becomes a patch {when}.{now if result['reason'] else ''}",
        ]
    return [_NO_PATCH, baseline] if result["reason"] and result["experiments"] else [baseline]


def _step(step: dict[str, Any]) -> str:
    """One kept experiment's own gain, so that a useless one shows."""
    text = f"Experiment {step['experiment']} alone: {gain(step['validation'])}."
    if holdout := step["holdout"]:
        doubt = "" if holdout["wins"] else " That does not confirm this step, so read it closely."
        text += f" On the holdout: {gain(holdout)}.{doubt}"
    return text


def _why_no_patch(final: dict[str, Any]) -> str:
    found, kept = final["validation"], f"Experiment {final['experiment']} was kept, but"
    if not found["wins"]:
        return f"{_NO_PATCH} {kept} did not hold when measured afresh: {gain(found)}."
    if fault := final.get("holdout_fault"):
        return f"There is no patch. {kept} it fails the holdout command. {fault}"
    return (
        f"There is no patch. {kept} it is worse on the holdout command: "
        f"{change(final['holdout'])}, {gain(final['holdout'])}. "
        f"On the score command it has {gain(found)}."
    )
