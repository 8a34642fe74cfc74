"""Retracting an experiment, dropping a column and splitting again change what is delivered."""

import json

import pandas as pd
import pytest
from lab import APPROVED, FINISH, bash, call, propose, together, write_leaky_task

import socratic
from socratic.api import runner, steering
from socratic.cli import main
from socratic.experiments.delivery import swap
from socratic.run.result import read_result
from socratic.run.transcript import read_events

APPLY = """\
import csv, sys
with open("submission.csv", "w") as out:
    print("id,y", file=out)
    for row in csv.DictReader(open("data/test.csv")):
        inputs = {name: float(row[name]) for name in ("x", "late") if name in row}
        print(f"{row['id']},{float(sys.argv[2]) * inputs[sys.argv[1]]}", file=out)
"""
WRITE = call("write_file", path="apply.py", content=APPLY)
LEAKY = call("run_experiment", command="touch model/m", predict="python apply.py late 1")
HONEST = call("run_experiment", command="touch model/m", predict="python apply.py x 3")
WHY = "It is filled in after the outcome."
DROP = call("drop_columns", columns="late", why=WHY)
BOTH = [WRITE, propose("Use late."), LEAKY, propose("Use x."), HONEST]


@pytest.fixture
def task(lab):
    return write_leaky_task(lab.root / "task")


def research(lab, task, **settings):
    return lab.research(task, **{"experiments": 2, "ensemble": False} | settings)


def header(folder):
    return (folder / "data" / "train.csv").read_text().splitlines()[0]


def test_a_question_in_the_closing_review_changes_the_delivered_model(lab, task):
    question = "When is late known?"
    lab.serve([*BOTH, FINISH, DROP, FINISH], [APPROVED, APPROVED, question, APPROVED])
    result = research(lab, task, closing_review=True)

    leaky, honest = result["experiments"]
    assert leaky["validation"] < honest["validation"] and WHY in leaky["excluded"]
    assert result["delivered"]["experiments"] == {"2": 1} and not honest["excluded"]
    scores = {"before": leaky["validation"], "after": honest["validation"]}
    assert result["dropped"] == [{"column": "late", "by": "scientist", "why": WHY, **scores}]
    assert (result["closing_review"], result["doubts"]) == ("approved", [])
    assert socratic.predict(lab.out, pd.DataFrame({"x": [2.0]})).y.tolist() == [6]
    assert f"late, by the Scientist: {WHY}" in (lab.folder.best / "README.md").read_text()

    last_turn, first, second = lab.prompts("scientist")[5], *lab.prompts("socrates")[2:]
    for shown in (last_turn.partition("Your last turn")[2], first.partition("closing review")[2]):
        assert "**Experiment 1**" in shown and "worse by: late" in shown
    assert "**Experiment 2**" in second.partition(WHY)[2]
    assert not any(f"{honest['holdout']:.4g}" in str(each) for each in lab.server.requests)

    lab.serve([bash("head -1 data/train.csv"), propose(), HONEST])
    changes = {"out": "fork", "base_url": lab.server.url, "closing_review": False}
    fork = runner.fork(lab.out, 1, changes)
    assert (fork["best"], fork["dropped"]) == (1, []) and "late" in header(lab.root / "fork")
    assert "late" not in header(lab.out)


@pytest.mark.parametrize(
    "ruling",
    [DROP, call("retract", experiment="1", why=WHY), call("split_by", columns="shop", why=WHY)],
    ids=["drop", "retract", "split"],
)
def test_a_fork_undoes_only_the_rulings_that_came_after_it(lab, task, ruling):
    lab.serve([WRITE, propose(), LEAKY, ruling, propose(), HONEST])
    research(lab, task)
    for after, delivered in ((1, "1"), (2, "2")):
        fork = runner.fork(lab.out, after, {"out": f"fork{after}", "experiments": after})
        assert list(fork["delivered"]["experiments"]) == [delivered] and fork["predictor"]


def test_a_drop_survives_a_kill_and_holds_in_later_sessions(lab, task):
    def die(event):
        if event["kind"] == "dropped":
            raise KeyboardInterrupt

    bad = [call("drop_columns", columns=names, why=WHY) for names in ("lat", "x, late, shop")]
    bad.append(call("retract", experiment="7", why=WHY))
    lab.serve([WRITE, propose(), LEAKY, *bad, DROP, propose(), HONEST, propose(), HONEST])
    settings = lab.settings(experiments=3, experiments_per_session=2)
    assert runner.start("research", str(task), settings, runner.Audience(die))["best"] is None
    result = lab.resume()
    assert (result["best"], len(result["dropped"])) == (2, 1) and "late" not in header(lab.out)
    unknown, last_input, done = lab.outputs("drop_columns")
    assert "no column 'lat'" in unknown and "'late'" in unknown and "no column would" in last_input
    assert "Experiment 1 read it" in done and "Those that do: 1." in lab.outputs("retract")[0]
    assert len(lab.events("session")) == 2 and lab.prompts("scientist")[-1].count(WHY) == 1
    assert lab.prompts("socrates")[-1].count(WHY) == 1


def test_the_person_drops_a_column_from_an_ended_run_which_then_goes_on(lab, task, capsys):
    lab.serve([*BOTH, propose(), HONEST])
    assert research(lab, task)["best"] == 1
    assert main(["drop", str(lab.out), "nothing"]) == 2 and lab.folder.submission.exists()
    assert main(["drop", str(lab.out), "late", "--why", WHY, "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert (result["status"], result["delivered"]["experiments"]) == ("finished", {"2": 1})
    assert result["dropped"][0]["by"] == "person" and "rules out experiment 1" in printed.err
    expected = 3 * pd.read_csv(task / "test.csv").x
    assert pd.read_csv(lab.folder.submission).y.tolist() == pytest.approx(list(expected))

    result = lab.resume(experiments=3)
    assert (result["best"], len(result["dropped"])) == (2, 1) and "late" not in header(lab.out)
    assert WHY in lab.prompts("scientist")[-1] and WHY in lab.prompts("socrates")[-1]


def test_in_a_tree_a_drop_reaches_an_experiment_that_is_on_a_worker(lab, task, workers_in_threads):
    sessions = [[together(WRITE, propose()), each] for each in (LEAKY, HONEST)]
    lab.serve([*sessions[0], DROP, *sessions[1], FINISH])
    result = research(lab, task, workers=2, drafts=2)
    leaky = result["experiments"][0]
    assert leaky["excluded"] or leaky["status"] == "failed"  # It had ended, or ran again.
    assert result["delivered"]["experiments"] == {"2": 1}


def test_a_new_split_begins_a_session_from_source_and_no_earlier_score_counts(lab, task):
    split = call("split_by", columns="shop", why="Use is on new shops.")
    cache = bash("cp data/train.csv seen.csv; cp data/train.csv ~/seen.csv")
    look = bash("ls . ~")
    lab.serve([WRITE, cache, propose(), LEAKY, split, look, split, propose(), HONEST])
    result = research(lab, task)

    assert result["split"] == {"by": "group", "columns": ["shop"], "why": "Use is on new shops."}
    earlier, later = result["experiments"]
    assert "split again" in earlier["excluded"] and earlier["holdout"] is None
    assert (result["best"], later["session"]) == (2, 2) and later["holdout"]
    assert "apply.py" in lab.outputs("bash")[1] and "seen.csv" not in lab.outputs("bash")[1]
    assert "limit for a run" in lab.outputs("split_by")[1]
    assert "had seen some of the holdout's rows" in str(result["warnings"])
    card = (lab.folder.best / "README.md").read_text()
    assert "had seen some of the holdout" in card and "no agent saw" not in card
    train, labelled = (pd.read_csv(folder / "train.csv") for folder in (lab.folder.data, task))
    shops = [set(train.shop), set(labelled[~labelled.y.isin(train.y)].shop)]
    assert shops[0].isdisjoint(shops[1]) and "Use is on new shops." in lab.prompts("socrates")[-1]


def test_a_kill_during_an_exclusion_leaves_nothing_of_the_excluded_model(lab, task, monkeypatch):
    def die(*arguments):
        result = read_result(lab.folder)
        assert (result["status"], result["submission"], result["best"]) == ("running", None, 2)
        raise KeyboardInterrupt

    lab.serve(BOTH)
    research(lab, task)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("socratic.nodes.wrap_up.deliver", die)
        steering.exclude(lab.folder, 1)
    assert not lab.folder.submission.exists() and not lab.folder.best.exists()
    assert read_result(lab.folder)["status"] == "interrupted"
    assert lab.resume()["delivered"]["experiments"] == {"2": 1} and lab.folder.submission.exists()


@pytest.mark.parametrize(("rule", "what"), [(steering.exclude, 1), (steering.drop, "late")])
def test_a_model_that_is_ruled_out_during_its_refit_is_never_delivered(
    lab, task, monkeypatch, rule, what
):
    def rule_out(event):
        if event["kind"] == "delivering" and event["best"] == 1:
            rule(lab.folder, what)

    def swap_in(folder, real=swap.swap_in):
        real(folder)
        put_in_place.extend(e["id"] for e in json.loads(folder.predictor.read_text())["members"])

    put_in_place = []
    monkeypatch.setattr(swap, "swap_in", swap_in)
    lab.serve(BOTH)
    settings = lab.settings(experiments=2, ensemble=False)
    runner.start("research", str(task), settings, runner.Audience(rule_out))
    assert put_in_place == [2]
    ends = [each for each in read_events(lab.folder.transcript) if each["kind"] == "end"]
    assert [each["delivered"]["experiments"] for each in ends] == [{"2": 1}]
    assert "overruled" not in (lab.folder.root / "report.html").read_text()
