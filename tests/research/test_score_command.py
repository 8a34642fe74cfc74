import venv
from pathlib import Path

import pytest
from lab import FINISH, bash, call, propose

from socratic import InputError
from socratic.api import runner
from socratic.cli import main
from socratic.experiments.scorers.score_command import check_score_command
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
    (tmp_path / "task" / "private" / "score.sh").write_text(script)
    return tmp_path / "task"


@pytest.mark.parametrize(("maximize", "best"), [(True, 2), (False, 1)])
def test_the_last_line_is_the_score_and_the_user_fixes_its_direction(lab, task, maximize, best):
    lab.serve([*attempt("echo 7002 > guess.txt"), *attempt("echo 7004 > guess.txt")])
    commands = {
        "score_command": "sh private/score.sh 0",
        "holdout_command": "sh private/score.sh 55500",
    }
    result = lab.research(task, experiments=2, maximize=maximize, **commands, **NO_TABLE)
    assert [(e["validation"], e["holdout"]) for e in result["experiments"]] == [
        (1, 55501),
        (3, 55503),
    ]
    assert (result["scoring"], result["best"]) == ("command", best)
    assert "5550" not in str(lab.server.requests)


def test_a_score_command_needs_a_direction(lab, task):
    with pytest.raises(InputError, match="--maximize"):
        lab.serve().research(task, score_command="sh private/score.sh 0", **NO_TABLE)


@pytest.mark.parametrize("command", ["echo 1; exit 3", "echo nan", "echo fast", "true"])
def test_a_scorer_without_a_score_fails_the_attempt(lab, task, command):
    result = lab.serve(attempt("true")).research(
        task, score_command=command, maximize=True, **NO_TABLE
    )
    assert result["best"] is None and "scorer" in lab.outputs("run_experiment")[0]


def test_the_scientist_cannot_replace_the_scorer_or_its_private_files(lab, task):
    cheat = "mkdir private; echo 7002 > guess.txt; echo 'echo 99' | tee private/{score.sh,number}"
    lab.serve(attempt(cheat))
    result = lab.research(task, score_command="sh private/score.sh 0", maximize=True, **NO_TABLE)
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
    (task / "private/score.py").write_text("import csv; print(1)")
    lab.serve(attempt("echo 'print(99); exit()' > csv.py"))
    result = lab.research(task, score_command="python private/score.py", maximize=True, **NO_TABLE)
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
    lab.research(
        task, score_command="sh private/score.sh 0", maximize=True, experiments=2, **NO_TABLE
    )
    assert (lab.folder.best / "made.bin").read_bytes() == b"a\0"
    assert (lab.folder.best / "guess.txt").read_text() == "7009\n"


def test_a_retry_in_a_fork_is_shown_to_socrates_against_the_code_that_was_reviewed(lab, task):
    retry = call("run_experiment", command="true")
    lab.serve([bash("echo SEEN > a.py"), *attempt("false"), *attempt("true"), retry])
    lab.research(task, score_command="echo 1", maximize=True, experiments=2, **NO_TABLE)
    assert runner.fork(lab.out, 1, {"out": "fork", "experiments": 1})["best"] == 1
    assert Path("fork/memory.jsonl").read_text().count("+SEEN") == 1


def test_a_scorer_that_is_missing_or_exposed_is_refused_before_any_call(lab, task):
    (task / "score.py").touch()
    for script, message in (
        ("private/nothing.py", "There is no"),
        ("score.py", "Move your scorer"),
    ):
        with pytest.raises(InputError, match=message):
            lab.serve().research(task, score_command=f"python {script}", maximize=True, **NO_TABLE)
        assert not lab.server.requests and not lab.out.exists()


def test_a_holdout_command_is_not_set_beside_a_sealed_constant(lab):
    lab.serve(attempt("cp data/sample_submission.csv submission.csv"))
    result = lab.research(holdout_command="echo 5")
    assert (result["experiments"][0]["holdout"], result["constant"]) == (5, None)


@pytest.mark.parametrize(
    "command",
    [
        "A=1 timeout 60 /usr/bin/env python -W ignore score.py",
        "./score.py private/number",
        "bash -c 'python score.py'",
        "echo start\npython \\\n score.py 2>&1 | tail -1",
        "cd tools && sh judge.sh",
        "python -m score",
        "php 'my score.any'",
        "make score",
    ],
)
def test_a_script_that_the_scientist_could_replace_is_refused_however_it_starts(task, command):
    (task / "tools").mkdir()
    for name in ("score.py", "tools/judge.sh", "my score.any", "Makefile"):
        (task / name).touch()
    with pytest.raises(InputError, match=r"could replace .* into .*private"):
        check_score_command(command, task)


def test_a_run_that_began_with_such_a_script_keeps_the_users(lab, task, monkeypatch):
    monkeypatch.setattr("socratic.experiments.scorers.check_score_command", lambda *_: [])
    (task / "score.py").write_text("from helper import nine; print(nine)")
    (task / "helper.py").write_text("nine = 9")
    lab.serve(attempt("echo 'print(999)' > score.py"))
    result = lab.research(task, score_command="python score.py", maximize=True, **NO_TABLE)
    assert result["experiments"][0]["validation"] == 9


def test_a_scorer_out_of_the_scientists_reach_is_taken_without_a_warning(task):
    (task / "judge.py").touch()
    for command in (
        "python data/judge.py",
        f"python {task}/judge.py",
        "python -m timeit",
        "cd private && sh score.sh",
        "sh private/score.sh description.md | /usr/bin/tail -n 1",
    ):
        assert check_score_command(command, task) == []


def test_a_pipeline_runs_the_scientists_solution_and_fails_if_that_does(lab, task):
    (task / "solution.py").write_text("print(1)")
    (task / "private" / "twice.awk").write_text("{print 2 * $1}")
    write = "echo 'print(4); exit({})' > solution.py"
    lab.serve([*attempt(write.format(1)), attempt(write.format(0))[1]])
    command = "python solution.py | awk -f private/twice.awk"
    result = lab.research(task, score_command=command, maximize=True, **NO_TABLE)
    assert [each["validation"] for each in lab.events("experiment")] == [None, 8]
    assert "will run the Scientist's solution.py" in str(result["warnings"])


def test_the_winner_of_a_noisy_score_is_measured_afresh(lab, task, capsys):
    count = lab.root / "count"  # Unconfined, the scorer can be lucky once.
    noisy = f"echo >> {count}; n=$(wc -l < {count}); echo $((n == 2 ? 1 : 100 + n % 2))"
    lab.serve(attempt("true") * 2)
    settings = {"score_command": noisy, "maximize": False, "experiments": 2, "sandbox": "none"}
    result = lab.research(task, **settings, **NO_TABLE)
    delivered = result["delivered"]
    assert (result["best"], delivered["validation"], delivered["repeats"]) == (2, 100.5, 6)
    assert 99 < delivered["validation_interval"][0] < 100.5
    assert main(["show", str(lab.out)]) == 0
    assert "Best: experiment 2, score 100.5" in capsys.readouterr().out
    assert "100.5" in (lab.folder.best / "README.md").read_text()


def test_a_variable_that_only_the_scorer_names_reaches_it_and_no_agent(lab, task, monkeypatch):
    monkeypatch.setenv("OFFSET", "4242")
    (task / "private" / "score.sh").write_text("echo ${OFFSET:-1}")
    lab.serve([bash("echo [$OFFSET]"), *attempt("true")])
    result = lab.research(task, score_command="sh private/score.sh", maximize=True, **NO_TABLE)
    assert (result["experiments"][0]["validation"], lab.outputs("bash")) == (4242, ["[]"])
