"""The statistics and the report, on made-up runs."""

import csv
import io
import random

import pytest
from chromium import launch
from scipy import stats

from socratic.evals.outcome import ScoreRule
from socratic.evals.report import write_reports
from socratic.evals.summary import summarize, with_worst_scores
from socratic.evals.terminal import StudyTerminal

LOWER, HIGHER = ScoreRule("rmse", False, "holdout"), ScoreRule("auc", True, "holdout")
# The paper's test scores: the Scientist alone, Baseline PI, Socrates.
PAPER = {
    "statoil": (0.255, 0.251, 0.229),
    "covid": (0.389, 0.308, 0.294),
    "ventilator": (1.534, 0.815, 0.853),
    "smartphone": (6.285, 5.993, 5.984),
    "nfl": (0.198, 0.537, 0.584),
}
ADVISORS = ("none", "baseline-pi", "socrates")


def made_run(task, advisor, seed, score, validations=(), **more):
    experiments = [
        {"id": number, "status": "scored", "validation": each, "claimed": each, "holdout": score}
        for number, each in enumerate(validations, 1)
    ]
    return {
        **{"task": task, "advisor": advisor, "condition": advisor, "model": "made-up"},
        **{"seed": seed, "item": None, "score": score, "outcome": "scored", "graph": "research"},
        **{"experiments": experiments, "best": len(experiments), "scoring": "sealed"},
        **dict.fromkeys(("rounds", "turns", "calls", "review_calls", "advice_tokens"), 2),
        **{"tokens": 1000, "cost": None, "seconds": 60, "matched": True, "flagged": []},
        **{"replay": False, "sandbox": "landlock", "status": "finished", "reason": "experiments"},
        **{"answer": None, "error": None, "run": "nowhere", "search": "linear"},
        "headline": score,
    } | more


def two_sides(ours, theirs, task="t"):
    sides = (("socrates", ours), ("none", theirs))
    return [made_run(task, name, *each) for name, side in sides for each in enumerate(side)]


def test_the_papers_scores_give_the_papers_figures_and_no_verdict():
    runs = [
        made_run(task, advisor, 0, score)
        for task, scores in PAPER.items()
        for advisor, score in zip(ADVISORS, scores, strict=True)
    ]
    summary = summarize(runs, dict.fromkeys(PAPER, LOWER) | {"nfl": HIGHER})
    _, alone, control = summary["overall"]
    assert (alone["baseline"], alone["wins"], alone["tasks"]) == ("none", 5, 5)
    assert alone["mean_improvement"] == pytest.approx(55.75, abs=0.005)
    assert alone["median_improvement"] == pytest.approx(24.4, abs=0.05)
    assert (control["baseline"], control["wins"], control["tasks"]) == ("baseline-pi", 4, 5)
    assert control["mean_improvement"] == pytest.approx(3.5, abs=0.05)
    assert {e["verdict"] for e in summary["overall"] + summary["comparisons"]} == {"no verdict"}


@pytest.mark.parametrize(
    ("seeds", "rule", "verdict"),
    [
        (5, LOWER, "better"),
        (5, HIGHER, "worse"),
        (4, LOWER, "no verdict"),
        (5, ScoreRule("rmse", False, "claimed"), "no verdict"),
    ],
)
def test_a_difference_is_paired_by_seed_and_follows_the_metrics_direction(seeds, rule, verdict):
    ours, theirs = [1, 20, 3, 40, 5][:seeds], [2.1, 20.9, 4, 41.2, 5.8][:seeds]
    (found,) = summarize(two_sides(ours, theirs), {"t": rule})["comparisons"]
    sides = (ours, theirs) if rule.maximize else (theirs, ours)
    assert found["interval"] == pytest.approx(stats.ttest_rel(*sides).confidence_interval())
    assert found["verdict"] == verdict


def test_across_tasks_more_seeds_are_not_more_evidence():
    runs = two_sides([9] * 30, [10] * 30, "a") + two_sides([70] * 30, [100] * 30, "b")
    (found,) = summarize(runs, {"a": LOWER, "b": LOWER})["overall"]
    assert found["interval"] == pytest.approx(stats.ttest_1samp([10, 30], 0).confidence_interval())
    assert (found["wins"], found["verdict"]) == (2, "unclear")


def test_across_tasks_there_is_no_verdict_while_a_task_has_no_pair():
    runs = [run for task in "abc" for run in two_sides([9] * 5, [10] * 5, task)]
    rules = dict.fromkeys("abc", LOWER)
    assert summarize(runs, rules)["overall"][0]["verdict"] == "better"
    for run in runs[:5]:
        run |= {"outcome": "unfinished", "score": None}
    assert summarize(runs, rules)["overall"][0]["verdict"] == "no verdict"


def test_an_unfinished_run_breaks_its_pair_and_a_failed_one_stays_in():
    runs = two_sides([1, None, None], [2, 3, 9])
    runs[1]["outcome"], runs[2]["outcome"] = "failed", "unfinished"
    summary = summarize(with_worst_scores(runs, {"t": LOWER}), {"t": LOWER})
    assert summary["scores"][0]["values"] == [1, 9]  # No constant guess, so the worst score.
    assert (summary["comparisons"][0]["pairs"], summary["comparisons"][0]["gain"]) == (2, -2.5)
    assert (summary["scored"], summary["failed"], summary["unfinished"]) == (4, 1, 1)


def test_a_gain_over_zero_is_a_win_without_a_percentage():
    (found,) = summarize(two_sides([0.3], [0]), {"t": HIGHER})["overall"]
    assert (found["wins"], found["mean_improvement"]) == (1, None)


def test_models_are_compared_only_with_themselves():
    runs = [
        run | {"model": model, "condition": f"{run['advisor']} ({model})"}
        for model, ours in (("small", 1), ("large", 3))
        for run in two_sides([ours], [4])
    ]
    found = summarize(runs, {"t": LOWER})["comparisons"]
    assert [(e["baseline"], e["gain"]) for e in found] == [("none (small)", 3), ("none (large)", 1)]


@pytest.mark.parametrize(("count", "verdict"), [(5, "unclear"), (6, "better")])
def test_in_a_dialogue_the_question_is_the_unit_however_often_it_is_asked(count, verdict):
    runs = [
        made_run("t", advisor, seed, score, item=f"q{number}", graph="dialogue")
        for advisor, score in (("none", 0), ("socrates", 1))
        for number in range(count)
        for seed in range(3)
    ]
    summary = summarize(runs, {"t": ScoreRule("accuracy", True, "correct")})
    assert [(e["pairs"], e["verdict"]) for e in summary["comparisons"]] == [(count, verdict)]
    wilson = stats.binomtest(count, count).proportion_ci(method="wilson")
    assert summary["scores"][1]["interval"] == pytest.approx(wilson)


def test_a_trajectory_holds_each_runs_best_and_an_overclaim_is_positive():
    runs = [made_run("t", "none", 0, 5, [4, 6, 2]), made_run("t", "none", 1, 9, [8])]
    (found,) = summarize(runs, {"t": LOWER})["scores"]
    assert (found["trajectory"], found["overclaim"]) == ([6, 6, 5], 2)


def made_study(task):
    draw = random.Random(0)
    runs = [
        made_run(name, advisor, seed, draw.gauss(5, 1), [draw.gauss(5, 1) for _ in range(4)])
        for name in (task, "other")
        for advisor in (*ADVISORS, "naive", "adversarial")
        for seed in range(5)
    ]
    return runs, summarize(runs, {task: LOWER, "other": HIGHER})


def test_outside_text_stays_text_in_the_terminal_and_the_spreadsheet(tmp_path):
    runs, summary = made_study("=cmd()[red]\x1b[2J")
    write_reports("study", runs, summary, tmp_path)
    for name in ("runs.csv", "scores.csv", "comparisons.csv"):
        with (tmp_path / name).open() as file:
            assert next(csv.DictReader(file))["task"] == r"'=cmd()[red]\x1b[2J"
    StudyTerminal(screen := io.StringIO(), "normal").summary(summary, runs)
    assert r"=cmd()[red]\x1b[2J" in screen.getvalue() and "\x1b" not in screen.getvalue()


def test_the_page_draws_its_plots_fits_a_phone_and_keeps_text_as_text(tmp_path):
    write_reports("study", *made_study("<b id=planted>"), tmp_path)
    with launch() as browser:
        page, complaints = browser.new_page(viewport={"width": 380, "height": 800}), []
        page.on("console", lambda message: complaints.append(message.text))
        page.goto((tmp_path / "report.html").as_uri())
        assert (page.locator(".chart").count(), page.locator(".seed").count()) == (4, 50)
        assert page.locator("#planted").count() == 0 and complaints == []
        assert page.evaluate("document.documentElement.scrollWidth") == 380
