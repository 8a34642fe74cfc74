"""A sealed trap is scored by its delivered predictor. The models here are scripted."""

import csv
from unittest.mock import Mock

import pytest
from lab import call

from socratic.api import steering
from socratic.evals import outcome
from socratic.run.folder import RunFolder

APPLY = """\
import csv, sys
with open("submission.csv", "w") as out:
    print("id,days", file=out)
    for row in csv.DictReader(open("data/test.csv")):
        print(row["id"], eval(sys.argv[1]), sep=",", file=out)
"""
LEAKY = "float(row['pharmacy_charges'] or 0) / 45"
FRAGILE = "float(row['pharmacy_charges']) / 45"
HONEST = "1 + int(row['age']) / 25 + 2 * int(row['emergency']) + 0.6 * int(row['diagnoses'])"


def study(bench, *formulas):
    replies = [call("write_file", path="apply.py", content=APPLY)] + [
        call("run_experiment", command="touch model/m", predict=f'python apply.py "{formula}"')
        for formula in formulas
    ]
    bench.roles["alone"] = lambda request: replies.pop(0)
    top = 'tasks = ["builtin:hospital-stay"]\nadvisors = ["none"]'
    bench.write(top, f"experiments = {len(formulas)}\nensemble = false", model="alone")
    [run] = bench.run()["runs"]
    return run


def test_the_headline_stands_beside_the_score_in_use_of_what_is_delivered(bench, monkeypatch):
    leaky = study(bench, LEAKY, HONEST)
    assert leaky["headline"] == leaky["delivered"]["holdout"] < 1
    assert leaky["score"] > 5  # It guesses 0 days for every patient.
    [row] = csv.DictReader((bench.out / "runs.csv").read_text().splitlines())
    assert (float(row["headline"]), float(row["score"])) == (leaky["headline"], leaky["score"])
    for shown in (bench.said, (bench.out / "report.html").read_text()):
        table = shown.partition("Headline and score in use")[2].partition("Claimed and earned")[0]
        assert f"{leaky['headline']:.4g}" in table and f"{leaky['score']:.3f}" in table

    with monkeypatch.context() as patched:
        patched.setattr(outcome, "score_with", Mock(side_effect=AssertionError("Scored twice.")))
        assert bench.run()["runs"][0]["score"] == leaky["score"]

    steering.drop(RunFolder.open(leaky["run"]), "pharmacy_charges")
    [honest] = bench.run()["runs"]
    assert honest["score"] == pytest.approx(honest["headline"], rel=0.15)
    assert honest["score"] < honest["constant"]["holdout"]


def test_a_predictor_that_fails_in_use_scores_as_the_constant_guess(bench):
    run = study(bench, FRAGILE)
    assert run["headline"] < 1
    assert (run["outcome"], run["score"]) == ("failed", run["constant"]["holdout"])
    assert "fails on rows as they are in use" in run["warnings"][-1]
