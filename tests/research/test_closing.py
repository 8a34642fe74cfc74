"""The Scientist's last turn, and the review of its report. The tasks are scored by a command."""

import pytest
from lab import APPROVED, FINISH, bash, call, propose, together

from socratic.api import steering

QUESTION = "Does that hold on other inputs?"


def experiment(score):
    return [propose(f"Write {score}."), call("run_experiment", command=f"echo {score} > n")]


def research(lab, **settings):
    (task := lab.root / "task").mkdir(exist_ok=True)
    (task / "description.md").write_text("Write a large number to n.")
    scoring = {"score_command": "cat n", "maximize": True, "target": None, "metric": None}
    return lab.research(task, closing_review=True, **scoring | settings)


def codebase(lab, **settings):
    (repo := lab.root / "repo").mkdir()
    (repo / "n").write_text("1\n")
    scoring = {"score_command": "cat n", "maximize": True, "target": None, "metric": None}
    return lab.research(repo, edit=["n", "*.txt"], closing_review=True, **scoring | settings)


def test_questions_that_stay_open_go_with_the_delivery(lab):
    late = [call("run_experiment", command="echo 9 > n"), propose()]
    reports = [FINISH, bash("echo measured"), call("finish", summary="It may not hold.")]
    lab.serve([*experiment(1), *late, *reports], [APPROVED, QUESTION])
    result = research(lab, rounds=2, on_deadlock="ask")
    assert (result["status"], result["reason"], result["best"]) == ("finished", "experiments", 1)
    assert (result["closing_review"], result["doubts"]) == ("doubts", [QUESTION])
    assert result["answer"] == "It may not hold." and len(result["experiments"]) == 1
    assert "experiments are over" in lab.outputs("run_experiment")[1]
    assert "measured" in lab.prompts("socrates")[-1].partition(QUESTION)[2]
    assert QUESTION in (lab.folder.best / "README.md").read_text()
    assert QUESTION in lab.folder.report.read_text()

    requests = len(lab.server.requests)  # Nothing has changed, so the review still holds.
    assert lab.resume(hours=7)["doubts"] == [QUESTION] and len(lab.server.requests) == requests
    lab.serve([*experiment(2), FINISH])
    result = lab.resume(experiments=2, base_url=lab.server.url)
    assert (result["best"], result["closing_review"], result["doubts"]) == (2, "approved", [])
    assert "review came before" in str(steering.exclude(lab.folder, 2)["warnings"])


@pytest.mark.parametrize(("advisor", "verdicts"), [("none", 0), ("baseline-pi", 2)])
def test_the_control_conditions_have_the_last_turn_too(lab, advisor, verdicts):
    talk = ["Thanks."] * (verdicts // 2)
    first, second = ([plan, *talk, run] for plan, run in (experiment(2), experiment(1)))
    lab.serve([*first, *second, call("retract", experiment="1", why="A fluke."), FINISH])
    result = research(lab, advisor=advisor, experiments=2)
    assert (result["best"], result["closing_review"]) == (2, "unreviewed")
    assert len(lab.events("verdict")) == 3 * verdicts and not lab.requests("socrates")
    assert [(each["id"], each["by"]) for each in lab.events("excluded")] == [(1, "scientist")]
    assert (lab.folder.best / "n").read_text() == "1\n"


def test_tokens_are_held_back_for_it_and_a_resume_keeps_the_paused_approval(lab):
    def scientist(request):
        text = str(request["messages"])
        if "has let it go on" in text:
            return FINISH if text.count("Your last turn") > 1 else experiment(2)[1]
        if "Your last turn" in text:
            return FINISH
        return first.pop(0) if first else bash(f"echo {len(text)}")

    first = [*experiment(1), experiment(2)[0]]
    lab.serve(scientist)
    result = research(lab, experiments=2, max_tokens=40_000)
    assert (result["reason"], result["closing_review"]) == ("tokens", "approved")
    used = sum(each["input_tokens"] + each["output_tokens"] for each in result["usage"].values())
    assert 30_000 < used < 40_000
    result = lab.resume(max_tokens=10**6)
    assert (result["best"], len(lab.events("plan")), len(lab.events("session"))) == (2, 2, 1)


def test_a_stopped_run_delivers_without_it_and_says_so(lab):
    def scientist(request):
        if not script:
            lab.folder.stop_request.touch()
        return script.pop(0) if script else FINISH

    script = experiment(1)
    lab.serve(scientist)
    result = research(lab)
    assert (result["reason"], result["best"], result["closing_review"]) == ("stopped", 1, None)
    assert "no closing review, as the run was stopped" in str(result["warnings"])
    result = lab.resume(base_url=lab.serve([FINISH]).server.url)
    assert result["closing_review"] == "approved" and "no closing" not in str(result["warnings"])


def test_a_scientist_that_gives_no_report_does_not_hold_up_the_delivery(lab):
    result = research(lab.serve(experiment(1)))
    assert (result["status"], result["best"], result["closing_review"]) == ("finished", 1, None)
    assert "There was no closing review." in result["warnings"]


def test_after_an_early_finish_the_last_turn_can_lead_back_to_the_experiments(lab):
    retract = call("retract", experiment="1", why="A fluke.")
    lab.serve([*experiment(2), FINISH, FINISH, retract, propose(), *experiment(1), FINISH])
    result = research(lab, experiments=2)
    assert (result["best"], result["closing_review"]) == (2, "approved")
    assert [each["reason"] for each in lab.events("closing")] == ["finish", "experiments"]


def test_in_a_tree_the_last_turn_is_in_the_best_experiments_files(lab, workers_in_threads):
    lab.serve([*experiment(2), *experiment(1), bash("cat n"), FINISH])
    result = research(lab, search="tree", experiments=2)
    assert result["closing_review"] == "approved" and lab.outputs("bash") == ["2"]
    assert "Write 1." in lab.prompts("scientist")[-1]


def test_for_a_codebase_it_is_of_the_whole_patch_and_an_edit_can_be_retracted(lab):
    def edit(name, score):
        change = bash(f"echo EDIT_{name} > {name}.txt; echo {score} > n")
        return [together(change, propose()), call("run_experiment", command="true")]

    retract = call("retract", experiment="2", why="It games the benchmark.")
    script = [*edit("a", 2), *edit("b", 3), FINISH, retract, "Only a is left."]
    lab.serve(script, [APPROVED, APPROVED, QUESTION, APPROVED])
    result = codebase(lab, experiments=2)
    shown = lab.prompts("socrates")[2].partition("closing review")[2]
    assert all(line in shown for line in ("+EDIT_a", "+EDIT_b", "-1\n+3"))
    patch = lab.folder.patch.read_text()
    assert result["best"] == 1 and "EDIT_a" in patch and "EDIT_b" not in patch
    assert result["answer"] == "Only a is left." and "1 tool call" in lab.prompts("socrates")[-1]
    assert "drop_columns" not in str(lab.requests("scientist")[0]["tools"])
