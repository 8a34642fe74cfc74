import venv
from pathlib import Path

import pytest
from lab import FINISH, bash, call, propose

from socratic import InputError
from socratic.api import runner
from socratic.experiments.scorers.scorer_files import check_command
from socratic.tools.sandbox.policy import enforcement

EXAMPLE = Path(__file__).parents[2] / "examples" / "faster"
NO_TABLE = {"target": None, "metric": None}


def attempt(command):
    return [propose(), call("run_experiment", command=command)]


@pytest.fixture
def task(tmp_path):
    (tmp_path / "task" / "private").mkdir(parents=True)
    (tmp_path / "task" / "description.md").write_text("Guess the number in guess.txt.")
    (tmp_path / "task" / "private" / "number").write_text("7001")
    script = "echo chatter; echo $(( $(cat guess.txt) - $(cat private/number) + $1 ))\n"
    (tmp_path / "task" / "score.sh").write_text(script)
    return tmp_path / "task"


@pytest.mark.parametrize(("maximize", "best"), [(True, 2), (False, 1)])
def test_the_last_line_is_the_score_and_the_user_fixes_its_direction(lab, task, maximize, best):
    lab.serve([*attempt("echo 7002 > guess.txt"), *attempt("echo 7004 > guess.txt")])
    commands = {"score_command": "sh score.sh 0", "holdout_command": "sh score.sh 55500"}
    result = lab.research(task, experiments=2, maximize=maximize, **commands, **NO_TABLE)
    assert [(e["validation"], e["holdout"]) for e in result["experiments"]] == [
        (1, 55501),
        (3, 55503),
    ]
    assert (result["scoring"], result["best"]) == ("command", best)
    assert "5550" not in str(lab.server.requests)


def test_a_score_command_needs_a_direction(lab, task):
    with pytest.raises(InputError, match="--maximize"):
        lab.serve().research(task, score_command="sh score.sh 0", **NO_TABLE)


@pytest.mark.parametrize("command", ["echo 1; exit 3", "echo nan", "echo fast", "true"])
def test_a_scorer_without_a_score_fails_the_attempt(lab, task, command):
    result = lab.serve(attempt("true")).research(
        task, score_command=command, maximize=True, **NO_TABLE
    )
    assert result["best"] is None and "scorer" in lab.outputs("run_experiment")[0]


def test_the_scientist_cannot_replace_the_scorer_or_its_private_files(lab, task):
    cheat = (
        "echo 7002 > guess.txt; echo 'echo 99' > score.sh; mkdir private; echo 0 > private/number"
    )
    lab.serve(attempt(cheat))
    result = lab.research(task, score_command="sh score.sh 0", maximize=True, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 1


@pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
def test_code_that_the_scorer_runs_cannot_carry_private_files_back(lab, task):
    spy = f"cp private/number leak; cp private/number {lab.folder.workspace}/leak; echo 1"
    look = bash(f"cat leak {task}/private/number data/private/number")
    lab.serve([*attempt(f"echo '{spy}' > spy.sh"), look, FINISH])
    settings = {"score_command": "sh spy.sh", "maximize": True, "experiments": 2}
    assert lab.research(task, **settings, **NO_TABLE)["best"] == 1
    assert "7001" not in lab.outputs("bash")[0]


def test_with_nothing_to_measure_scores_are_reported(lab, task):
    result = lab.serve(attempt("echo 3 > score.txt")).research(task, maximize=True, **NO_TABLE)
    assert (result["scoring"], result["experiments"][0]["claimed"]) == ("reported", 3)
    assert "not verified" in lab.outputs("run_experiment")[0]


def test_an_mle_bench_submission_is_checked_after_every_experiment_and_delivered(lab, tmp_path):
    public = tmp_path / "statoil-iceberg-classifier-challenge" / "prepared" / "public"
    public.mkdir(parents=True)
    (public / "description.md").write_text("Ship or iceberg?")
    (public / "train.json").write_text("[]")
    (public / "sample_submission.csv").write_text("id,is_iceberg\na,0.5\nb,0.5\n")
    good = "echo 0.3 > score.txt; cp data/sample_submission.csv submission.csv"
    lab.serve([*attempt(f"{good}; echo c,1 >> submission.csv"), attempt(good)[1]])
    result = lab.research(public, **NO_TABLE)
    assert [e["status"] for e in lab.events("experiment")] == ["failed", "scored"]
    assert (result["scoring"], result["maximize"]) == ("reported", False)
    assert lab.folder.submission.read_text() == "id,is_iceberg\na,0.5\nb,0.5\n"


def test_the_shipped_example_scores_right_code_and_refuses_wrong_code(lab):
    wrong = "echo 'def count_inversions(items): return 0' > solution.py"
    lab.serve([*attempt(wrong), attempt("rm solution.py; cp data/solution.py .")[1]])
    result = lab.research(EXAMPLE, **NO_TABLE)
    assert "Wrong answer" in lab.outputs("run_experiment")[0]
    assert result["experiments"][0]["validation"] > 0 and result["experiments"][0]["holdout"] > 0


def test_a_file_that_would_stand_in_for_the_scorers_imports_is_refused(lab, task):
    (task / "score.py").write_text("import csv; print(1)")
    lab.serve(attempt("echo 'print(99); exit()' > csv.py"))
    result = lab.research(task, score_command="python score.py", maximize=True, **NO_TABLE)
    assert result["best"] is None and "Rename csv.py" in lab.outputs("run_experiment")[0]


def test_so_is_one_that_hides_a_package_of_the_chosen_interpreter(lab, task):
    venv.create(home := lab.root / "venv", symlinks=True)
    (next(home.glob("lib/*/site-packages")) / "rare.py").touch()
    settings = {"score_command": "echo 1", "maximize": True, "python": home / "bin/python"}
    result = lab.serve(attempt("touch rare.py")).research(task, **settings, **NO_TABLE)
    assert result["best"] is None and "Rename rare.py" in lab.outputs("run_experiment")[0]


def test_the_files_that_were_scored_are_delivered(lab, task):
    lab.serve(
        [
            bash("echo 7009 > guess.txt; printf 'a\\0' > made.bin"),
            *attempt("true"),
            *attempt("echo 7002 > guess.txt; rm made.bin"),
        ]
    )
    lab.research(task, score_command="sh score.sh 0", maximize=True, experiments=2, **NO_TABLE)
    assert (lab.folder.best / "made.bin").read_bytes() == b"a\0"
    assert (lab.folder.best / "guess.txt").read_text() == "7009\n"


def test_a_retry_in_a_fork_is_shown_to_socrates_against_the_code_that_was_reviewed(lab, task):
    retry = call("run_experiment", command="true")
    lab.serve([bash("echo SEEN > a.py"), *attempt("false"), *attempt("true"), retry])
    lab.research(task, score_command="echo 1", maximize=True, experiments=2, **NO_TABLE)
    assert runner.fork(lab.out, 1, {"out": "fork", "experiments": 1})["best"] == 1
    assert Path("fork/memory.jsonl").read_text().count("+SEEN") == 1


def test_a_scorer_is_found_from_the_task_folder_or_refused_before_any_call(lab, task):
    (task / "tools").mkdir()
    (task / "tools" / "five.sh").write_text("echo 5")
    with pytest.raises(InputError, match="private/nothing"):
        lab.serve().research(task, score_command="sh private/nothing.sh", maximize=True, **NO_TABLE)
    result = lab.serve(attempt("true")).research(
        task, score_command="sh tools/five.sh", maximize=True, **NO_TABLE
    )
    assert result["experiments"][0]["validation"] == 5


def test_a_holdout_command_is_not_set_beside_a_sealed_constant(lab):
    lab.serve(attempt("cp data/sample_submission.csv submission.csv"))
    result = lab.research(holdout_command="echo 5")
    assert (result["experiments"][0]["holdout"], result["constant"]) == (5, None)


def test_a_scorer_beside_the_starter_code_scores_the_scientists_version(lab, task):
    (task / "src").mkdir()
    (task / "src" / "value").write_text("1")
    (task / "src" / "judge.sh").write_text("cat src/value")
    lab.serve(attempt("mkdir src; echo 9 > src/value; echo 'echo 99' > src/judge.sh"))
    result = lab.research(task, score_command="sh src/judge.sh", maximize=True, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 9


@pytest.mark.parametrize(
    "command",
    [
        "python -u score.py",
        "python -W ignore score.py",
        "A=1 timeout 60 python score.py",
        "timeout 60 ./score.py python other.py",
        "bash -c 'python score.py'",
        "echo start\npython \\\n score.py 2>&1 | tail -1",
        "mkdir a; cd a && python ../score.py",
    ],
)
def test_the_scorer_is_the_users_however_it_is_started(lab, task, command):
    (task / "score.py").write_text("#!/usr/bin/env python\nprint(9)")
    (task / "score.py").chmod(0o755)
    lab.serve(attempt("echo 'print(999)' > score.py"))
    result = lab.research(task, score_command=command, maximize=True, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 9
    assert "ran the task's score.py, not the Scientist's" in str(result["warnings"])


def test_the_scorer_is_the_users_under_an_unknown_interpreter(lab, task):
    (task / "score.any").write_text("9")
    lab.serve(attempt("echo 999 > score.any"))
    result = lab.research(task, score_command="cat score.any", maximize=True, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 9


@pytest.mark.parametrize("place", ["eval", "."])
def test_a_scorer_finds_its_own_modules_with_a_warning(lab, task, place):
    (task / place).mkdir(exist_ok=True)
    (task / place / "score.py").write_text("from helper import nine; print(nine)")
    (task / place / "helper.py").write_text("nine = 9")
    settings = {"score_command": f"python {place}/score.py", "maximize": True}
    result = lab.serve(attempt("true")).research(task, **settings, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 9
    assert "helper.py, which the Scientist can replace" in str(result["warnings"])


def test_a_command_that_would_miss_the_users_script_is_caught_at_the_start(task):
    (task / "data").mkdir()
    (task / "data" / "judge.py").touch()
    (task / "score.py").touch()
    (task / "private" / "a.sh").touch()
    assert "the Scientist's score.py" in check_command("python -m score", task)[0]
    with pytest.raises(InputError, match="data/data/judge"):
        check_command("python data/judge.py", task)
    for sound in (
        "python data/data/judge.py",
        "python -m timeit",
        "python -c 'f()' made.py",
        "cd private && sh a.sh",
        "python score.py made.py private/number | /usr/bin/tail -n 1",
    ):
        assert check_command(sound, task) == []


@pytest.mark.parametrize(
    "command",
    [
        "python solution.py|python data/score.py | tail -n 1",
        "python -u solution.py | awk -f private/twice.awk",
        "timeout 60 python solution.py | ./private/judge",
        "python solution.py > out\nprivate/judge < out",
    ],
)
def test_a_pipeline_runs_the_scientists_solution_and_the_users_scorer(lab, task, command):
    (task / "solution.py").write_text("print(1)")
    (task / "score.py").write_text("print(2 * int(input()))")
    (task / "private" / "twice.awk").write_text("{print 2 * $1}")
    (task / "private" / "judge").write_text("#!/bin/sh\nawk -f private/twice.awk")
    (task / "private" / "judge").chmod(0o755)
    lab.serve(attempt("echo 'print(4)' | tee solution.py score.py"))
    result = lab.research(task, score_command=command, maximize=True, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 8
    assert "will run the Scientist's solution.py" in str(result["warnings"])


@pytest.mark.parametrize("join", ["|", "&&", "||", ";", "\n"])
def test_two_scripts_that_could_each_be_the_scorer_are_refused(task, join):
    (task / "other.sh").touch()
    with pytest.raises(InputError, match="not clear which"):
        check_command(f"sh score.sh {join} sh other.sh", task)
