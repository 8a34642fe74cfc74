"""A patch is delivered only for a gain that is real on the user's own workload."""

from pathlib import Path

import pytest
from repositories import commit, fetch, git, improve, notes, write

from socratic.cli import main
from socratic.experiments.codebase.trees import Editable
from socratic.experiments.scorers.command_needs import named_files
from socratic.run.errors import InputError
from socratic.run.keys import is_secret_variable


@pytest.fixture
def repo(lab):
    return commit(write(lab.root / "repo", {"n": "10", "held": "10"}))


def test_times_compare_across_units_and_other_units_do_not(lab, repo):
    write(repo, {"n": "900 µs"})
    edits = ("echo 3 ms > n", "echo 0.5 ms > n", "echo 1 KB > n")
    result = improve(lab, repo, *edits, score_command="echo time $(<n)", score_label="time")
    assert [each["validation"] for each in result["experiments"]] == [3000, 500, None]
    assert (result["best"], result["gain"]["validation"]["gain"]) == (2, 400)
    assert "'KB' where the first score had 'µs'" in lab.outputs("run_experiment")[2]


@pytest.mark.parametrize("check", ["grep 0 n | tee log", "grep 0 n; echo done"])
def test_a_check_fails_if_any_part_of_it_does(lab, repo, check):
    result = improve(lab, repo, "echo 5 > n", check=check)
    assert (result["experiments"][0]["status"], result["patch"]) == ("failed", None)


def test_a_benchmark_may_be_cut_off_after_its_score(lab, repo):
    assert improve(lab, repo, "echo 5 > n", score_command="yes $(<n) | head -1")["best"] == 1


def test_a_wildcard_covers_neither_the_benchmark_nor_a_test(lab, repo):
    files = {"timing.sh": ". ./size.sh", "size.sh": "echo 10", "tests/a.sh": ". ./size.sh | grep 0"}
    edits = ("echo 'echo 1' > timing.sh", "echo > tests/a.sh; echo 'echo 1' > size.sh")
    commands = {"score_command": "sh timing.sh", "check": "cat tests/* | sh"}
    result = improve(lab, write(repo, files), *edits, edit="**/*.sh", **commands)
    assert [each["validation"] for each in result["experiments"]] == [10, None]
    assert "timing.sh (a test, a benchmark or" in lab.outputs("run_experiment")[0]
    assert "may not: 'tests/a.sh', 'timing.sh'" in notes(lab)
    assert result["patch"] is None and "its own score" not in str(result["warnings"])


def test_a_script_that_is_named_outright_may_be_edited_and_the_result_says_so(lab, repo):
    write(repo, {"train.sh": "echo 10"})
    with pytest.raises(InputError, match=r"Name one outright, as in --edit train\.sh"):
        improve(lab, repo, edit="*.sh", score_command="sh train.sh")
    edit = "echo 'echo 5' > train.sh"
    result = improve(lab, repo, edit, edit="./train.sh", score_command="sh train.sh")
    assert result["patch"] and "edited code reports its own score" in str(result["warnings"])


@pytest.mark.parametrize(
    ("command", "place"),
    [
        ("python ./run.py --fast", "run.py"),
        ("cd tools && python run.py", "tools/run.py"),
        ("python -m tools.run", "tools/run.py"),
        ("python -m unittest checks", "checks.py"),
        ("pytest checks.py::fast", "checks.py"),
        ("bash -c 'node run.js'", "run.js"),
        ("python run.py --config=big.yaml", "big.yaml"),
        ("make -C tools speed", "tools/Makefile"),
        ("npm test", "package.json"),
        ("true", "src/sort_test.go"),
        ("true", "src/sort.spec.ts"),
        ("true", "benches/sort.rs"),
    ],
)
def test_what_does_the_measuring_is_known_by_the_command_or_by_its_name(tmp_path, command, place):
    rules = Editable(["."], named_files(command, write(tmp_path, {place: "", "src/latest.py": ""})))
    assert not rules.covers(place) and rules.covers("src/latest.py")


@pytest.mark.parametrize(("held", "why"), [("100", "is worse on"), ("slow", "fails")])
def test_a_winner_that_is_worse_on_the_holdout_gives_no_patch(lab, repo, held, why):
    edit = f"echo 5 > n; echo {held} > held"
    result = improve(lab, repo, edit, edit=["n", "held"], holdout_command="cat held")
    assert [result[key] for key in ("status", "best", "patch", "branch")] == [
        "finished",
        *[None] * 3,
    ]
    assert f"but it {why} the holdout command" in lab.folder.report.read_text()
    assert not lab.folder.patch.exists()


def test_each_kept_step_shows_its_gain_on_the_holdout(lab, repo):
    edits = ("echo 5 | tee n held", "echo 1 > n")
    result = improve(lab, repo, *edits, edit=["n", "held"], holdout_command="cat held")
    steps = result["gain"]["steps"]
    assert [(s["validation"]["gain"], s["holdout"]["gain"]) for s in steps] == [(5, 5), (4, 0)]
    assert "does not confirm this step" in lab.folder.report.read_text()
    last, first, _ = git(repo, "log", "--format=%B%x00", fetch(result)).split("\0", 2)
    assert "Holdout: score 10 to 5." in first and "no gain" not in first
    assert "score 5 to 1.\nHoldout: score 5 to 5.\nThe holdout command shows no gain" in last


def test_after_a_veto_the_steps_show_which_experiment_to_exclude(lab, repo):
    edits = ("echo 5 | tee n held", "echo 1 > n; echo 100 > held")
    result = improve(lab, repo, *edits, edit=["n", "held"], holdout_command="cat held")
    assert [step["holdout"]["gain"] for step in result["gain"]["steps"]] == [5, -95]
    assert not result["patch"] and main(["exclude", str(lab.out), "2"]) == 0
    assert "+5" in lab.folder.patch.read_text()


def test_variables_that_the_repository_names_are_passed_on_and_kept(lab, repo, monkeypatch):
    given = {"SIZE": "1000", "DB_URL": "db://me:hunter2@host", "UNNAMED": "x", "ASKED": "yes"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    write(repo, {"size.sh": "echo $((${SIZE:-1} * $(cat n)))  # Reads DB_URL."})
    look = "echo 5 > n; env"
    result = improve(
        lab, repo, look, "echo 2 > n", score_command="sh size.sh", env="ASKED", experiments=1
    )
    seen = lab.outputs("bash")[0]
    assert result["baseline"]["validation"] == 10_000 and "SIZE=1000" in seen and "ASKED=" in seen
    assert "DB_URL" not in seen and "UNNAMED" not in seen
    assert "name them: SIZE." in notes(lab) and "withheld as secrets: 'DB_URL'" in notes(lab)

    monkeypatch.delenv("SIZE")
    assert lab.resume(experiments=2)["gain"]["validation"]["after"] == 2000


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("NUM_KEYS", "100000", False),
        ("MAX_TOKENS", "512", False),
        ("DATA_DIR", "/data/2024/run1", False),
        ("DB_PASS", "1234", True),
        ("GH_PAT", "short", True),
        ("UPSTREAM", "a1B2c3D4e5F6g7H8i9J0k1L2m3", True),
        ("CONNECTION", "Server=a;Password=b", True),
    ],
)
def test_a_secret_variable_is_known_by_its_name_or_its_value(name, value, secret):
    assert is_secret_variable(name, value) == secret


def test_a_repeat_finds_the_build_and_nothing_that_an_edit_stored(lab, repo):
    # The score is a cost: 1000 to compile, and then what the program prints.
    compiling = "cost=1000; mkdir -p build; cp prog.sh build/prog"
    build = f"cost=0; test build/prog -nt prog.sh || {{ {compiling}; }}"
    write(repo, {"prog.sh": "echo 10", "run.sh": f"{build}; echo $((cost + $(sh build/prog)))"})
    places = "build/memo ~/memo $TMPDIR/memo memo"
    storing = f"echo 1 | tee {places} >/dev/null; echo 20"
    memo = f"echo 'cat {places} 2>/dev/null | grep -m1 1 || {{ {storing}; }}' > prog.sh"
    settings = {"edit": "prog.sh", "score_command": "sh run.sh", "repeats": 2}
    result = improve(lab, repo, memo, "echo 'echo 7' > prog.sh", **settings)
    assert [each["validation"] for each in result["experiments"]] == [20, 7]
    assert result["baseline"]["validation"] == 10 and "repeats: 'build'" in notes(lab)
    assert "+echo 7" in Path(result["patch"]).read_text()


@pytest.mark.parametrize(
    "command",
    [
        "test -e result || echo 1.$RANDOM$RANDOM > result; cat result",  # It would hide the noise.
        "echo >> steps; wc -l < steps",  # As training that goes on from its checkpoint.
        "mkdir out && touch out/a && echo 1",
    ],
)
def test_a_benchmarks_own_results_are_not_taken_for_a_build(lab, repo, command):
    result = improve(lab, repo, "true", score_command=command, repeats=3)
    assert 1 <= result["baseline"]["validation"] < 2 and "is kept between" not in notes(lab)
    assert lab.events("baseline")[0]["varies"] == ("RANDOM" in command)
