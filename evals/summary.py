"""A study's figures, from its runs. The terminal, the page and the CSV files all show these."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import combinations
from statistics import fmean
from typing import Any, get_args

from socratic.evals import stats
from socratic.evals.outcome import Run, ScoreRule, has_result, total_cost
from socratic.evals.study import StudyAdvisor
from socratic.report.text import plural
from socratic.report.wording import REPLAY
from socratic.run.result import best_experiment, best_of

Summary = dict[str, Any]
Row = dict[str, Any]
Pairs = list[tuple[Run, Run]]  # A condition's run and its baseline's, with all else the same.

SCORES = ("claimed", "validation", "holdout")
_EFFORT = ("rounds", "turns", "calls", "review_calls", "advice_tokens", "tokens", "cost", "seconds")
_MATCHED = ("rounds", "advice_tokens", "tokens")


def summarize(runs: list[Run], rules: dict[str, ScoreRule]) -> Summary:
    compared = [pairs for of_task in _groups(runs, "task") for pairs in _pairings(of_task) if pairs]
    comparisons = [_comparison(pairs, rules) for pairs in compared]
    overall = [
        _fields(of_tasks[0], "condition", "baseline") | stats.across_tasks(of_tasks, len(rules))
        for of_tasks in _groups(comparisons, "condition", "baseline")
    ]
    return {
        "graph": runs[0]["graph"],
        "models": list(dict.fromkeys(run["model"] for run in runs)),
        **_counts(runs),
        "tokens": sum(run["tokens"] for run in runs),
        "cost": total_cost([run for run in runs if run["tokens"]]),
        "tasks": {name: asdict(rule) for name, rule in rules.items()},
        "scores": [_scores(group, rules) for group in _groups(runs, "task", "condition")],
        "comparisons": comparisons,
        "overall": overall,
        "matching": [found for pairs in compared if (found := _matching(pairs))],
        "warnings": list(_warnings(runs, comparisons, rules)),
    }


def with_worst_scores(runs: list[Run], rules: dict[str, ScoreRule]) -> list[Run]:
    """Where a task has no constant guess, a failed run still must not drop out of the mean."""
    scores = {group[0]["task"]: _known(group, "score") for group in _groups(runs, "task")}
    filled = []
    for run in runs:
        if run["outcome"] == "failed" and run["score"] is None:
            worst = min if rules[run["task"]].maximize else max
            run = run | {"score": worst(scores[run["task"]], default=None), "worst": True}
        filled.append(run)
    return filled


def _scores(runs: list[Run], rules: dict[str, ScoreRule]) -> dict[str, Any]:
    """The figures of one condition on one task."""
    rule = rules[runs[0]["task"]]
    ended = [run for run in runs if has_result(run)]
    bests = [best for run in ended if (best := best_experiment(run))]
    values = _score_of_each_unit(runs)
    interval = stats.share_interval if rule.measure == "correct" else stats.t_interval
    claims = [best for best in bests if None not in (best["claimed"], best["holdout"])]
    return {
        **_fields(runs[0], "task", "condition", "advisor", "model", "search"),
        **_counts(runs),
        "values": values,
        "mean": _mean(values),
        "interval": interval(values) if values else None,
        **_means(bests, SCORES),
        "overclaim": _mean([rule.gain(best["claimed"], best["holdout"]) for best in claims]),
        "headline": _mean(_known(ended, "headline")),
        "trajectory": _trajectory(ended, rule.maximize),
        "experiments": _mean([len(run["experiments"]) for run in ended]),
        **_means(ended, _EFFORT),
    }


def _trajectory(runs: list[Run], maximize: bool) -> list[float | None]:
    """After each experiment, the mean validation score of each run's best experiment so far."""
    means = []
    for count in range(1, 1 + max((len(run["experiments"]) for run in runs), default=0)):
        held = [best_of(run["experiments"][:count], run["scoring"], maximize) for run in runs]
        bests = [best for best in held if best]
        means.append(_mean(_known(bests, "validation") or _known(bests, "claimed")))
    return means


def _pairings(runs: list[Run]) -> Iterator[Pairs]:
    """Of one task: each advisor with each that is listed before it, and tree with linear."""
    order = get_args(StudyAdvisor)
    for alike in _groups(runs, "model", "search"):
        sides = sorted(_groups(alike, "advisor"), key=lambda side: order.index(side[0]["advisor"]))
        for baseline, ours in combinations(sides, 2):
            if baseline[0]["advisor"] != "naive":
                yield _paired(ours, baseline)
    for alike in _groups(runs, "model", "advisor"):
        by_search = {side[0]["search"]: side for side in _groups(alike, "search")}
        if len(by_search) > 1:
            yield _paired(by_search["tree"], by_search["linear"])


def _paired(ours: list[Run], baseline: list[Run]) -> Pairs:
    """Every condition has a run for each seed and question, in the same order."""
    pairs = zip(ours, baseline, strict=True)
    return [pair for pair in pairs if all(run["score"] is not None for run in pair)]


def _comparison(pairs: Pairs, rules: dict[str, ScoreRule]) -> dict[str, Any]:
    ours, baseline = zip(*pairs, strict=True)
    names = _fields(ours[0], "task", "condition") | {"baseline": baseline[0]["condition"]}
    scores = _score_of_each_unit(ours), _score_of_each_unit(baseline)
    return names | stats.within_task(*scores, rules[names["task"]])


def _matching(pairs: Pairs) -> dict[str, Any] | None:
    """If these are Socrates's runs and the controls that copied them, the effort of each side."""
    matched = [pair for pair in pairs if pair[0]["advisor"] == "socrates" and pair[1]["matched"]]
    if not matched:
        return None
    socrates, controls = zip(*matched, strict=True)
    means = {"socrates": _means(socrates, _MATCHED), "baseline-pi": _means(controls, _MATCHED)}
    return _fields(controls[0], "task", "condition") | {"pairs": len(matched)} | means


def _score_of_each_unit(runs: Iterable[Run]) -> list[float]:
    """A unit is what was drawn at random: a seed, or a question with its repeats."""
    scored = [run for run in runs if run["score"] is not None]
    unit = "item" if any(run["item"] for run in scored) else "seed"
    return [fmean(_known(group, "score")) for group in _groups(scored, unit)]


def _warnings(
    runs: list[Run], comparisons: list[dict[str, Any]], rules: dict[str, ScoreRule]
) -> Iterator[str]:
    counts, research = _counts(runs), runs[0]["graph"] == "research"
    if any(run["replay"] for run in runs):
        yield REPLAY
    if counts["unfinished"]:
        yield (
            f"No result yet from {plural(counts['unfinished'], 'run')}, which the figures leave "
            "out. Run the same command again to go on."
        )
    if counts["failed"]:
        scored_as = "scores as the constant guess" if research else "counts as a wrong answer"
        yield f"{plural(counts['failed'], 'run')} failed. A failed run {scored_as}."
    for task in dict.fromkeys(run["task"] for run in runs if run.get("worst")):
        yield f"{task} has no constant guess, so a failed run takes the worst score of any run."
    if any(each["pairs"] < stats.FEWEST_SEEDS for each in comparisons):
        yield f"Under five {'seeds' if research else 'questions'} there is no verdict."
    if any(
        run["advisor"] == "baseline-pi" and has_result(run) and not run["matched"] for run in runs
    ):
        yield "baseline-pi had no Socrates run to copy, so it is not a matched control."
    if any(run["sandbox"] == "none" for run in runs):
        yield "Agents' code was not confined, so it could read the labels and the other runs."
    for run in runs:
        if run["flagged"]:
            yield (
                f"{run['task']}, {run['condition']}, seed {run['seed']}: experiment "
                f"{', '.join(map(str, run['flagged']))} calls a loader that has the labels. "
                "Do not trust its score."
            )
    for task, rule in rules.items():
        if rule.measure == "claimed":
            yield f"{task} has no holdout. Its scores are the agents' claims, and get no verdict."
        if rule.measure == "validation":
            yield f"{task} has no holdout. Its scores are those that the agents saw and tuned on."
    for task in dict.fromkeys(e["task"] for e in comparisons if e["improvement"] is None):
        yield f"A baseline scores 0 on {task}, so that difference has no percentage."


def _counts(runs: list[Run]) -> dict[str, int]:
    outcomes = [run["outcome"] for run in runs]
    return {"runs": len(runs)} | {o: outcomes.count(o) for o in ("scored", "failed", "unfinished")}


def _groups(rows: list[Row], *keys: str) -> list[list[Row]]:
    """The rows that agree in these keys, in the order in which they first appear."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return list(groups.values())


def _fields(row: Row, *keys: str) -> Row:
    return {key: row[key] for key in keys}


def _known(rows: Sequence[Row], key: str) -> list[float]:
    return [row[key] for row in rows if row[key] is not None]


def _means(rows: Sequence[Row], keys: Iterable[str]) -> Row:
    return {key: _mean(_known(rows, key)) for key in keys}


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
