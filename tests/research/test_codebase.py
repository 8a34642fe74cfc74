"""A codebase as the task: what is measured, what is kept, and what the user takes away."""

import subprocess
import sys
import time
from pathlib import Path

import pytest
from lab import APPROVED, bash, call, propose
from repositories import RUN, commit, contents, git, write

from socratic.api import runner, steering
from socratic.cli import main
from socratic.experiments.codebase.workspace import CodebaseWorkspace
from socratic.run.errors import InputError

FILES = {
    "model/__init__.py": "",
    "model/size.py": "SIZE = 10\n",
    "model/old.py": "",
    "bench.py": "from model.size import SIZE\nprint('loss: 99')\nprint(f'loss: {SIZE} units')\n",
    "check.py": "from model.size import SIZE\nassert SIZE > 0, 'SIZE must be positive'\n"
    "for name in ('data/rows.txt', 'experiments/a.txt', 'task.md', 'score.txt'): open(name)\n",
    "data/rows.txt": "theirs",
    "experiments/a.txt": "theirs",
    "task.md": "theirs",
    "score.txt": "theirs",
    "README.md": "A LONG README",
    ".gitignore": "big/\n.env\n*.o\n",
}
QUESTION = "Which inputs did you time?"


def size(value):
    return bash(f"echo 'SIZE = {value}' > model/size.py")


@pytest.fixture
def repo(lab):
    return commit(write(lab.root / "repo", FILES))


def research(lab, task, **settings):
    scoring = {"score_command": "python bench.py", "check": "python check.py"}
    defaults = {"edit": "model/*.py", "score_label": "loss", "maximize": False, **scoring}
    return lab.research(task, **{"target": None, "metric": None} | defaults | settings)


def test_kept_steps_become_a_patch_and_a_branch(lab, repo, capsys):
    write(repo, {"model/size.py": "SIZE = 9\n", "big/x": "x" * 2_000_000, ".env": "SECRET"})
    write(repo, {"private/held.py": "exec(open('model/size.py').read()); print('loss', SIZE + 1)"})
    before = contents(repo)
    look = bash(f"cat task.md data/rows.txt .env private/* {repo}/.env; wc -c big/x; echo >big/x")
    add = bash("rm model/old.py; printf '\\0\\1' > 'model/ü \"b.py'; chmod +x model/size.py")
    retouch = bash("chmod +x ../experiments/001/code/model/size.py")
    lab.serve(
        [
            *(look, size(5), propose("Half is enough."), "I timed all.", RUN),
            *(size(7), propose("Worse."), RUN),
            *(
                bash("cat model/size.py ../briefing/original/model/size.py"),
                size(3),
                add,
                retouch,
                propose("A third."),
                RUN,
            ),
        ],
        [QUESTION, APPROVED],
    )
    result = research(lab, repo, experiments=3, holdout_command="python private/held.py")

    assert contents(repo) == before
    seen = lab.outputs("bash")
    assert "theirstheirs" in seen[0] and "2000000" in seen[0] and "SECRET" not in seen[0]
    assert "exec(" not in seen[0] and seen[3] == "SIZE = 5\nSIZE = 9"
    assert sum(map(len, contents(lab.folder.snapshots).values())) < 100_000
    briefing = lab.prompts("scientist")[0]
    assert "scores 9 units." in briefing and "python check.py" in briefing
    assert "A LONG README" not in briefing and "held.py" not in briefing
    assert [each["edit"]["wins"] for each in result["experiments"]] == [True, False, True]
    assert (result["status"], result["best"]) == ("finished", 3)
    assert result["baseline"] == {"validation": 9, "holdout": 10}
    assert (result["gain"]["validation"]["gain"], result["experiments"][2]["holdout"]) == (6, 4)
    assert "- Gaming:" in lab.prompts("socrates")[0] and "Leakage" not in lab.prompts("socrates")[0]
    assert "-SIZE = 5\n+SIZE = 7" in lab.prompts("socrates")[-1]
    assert "\0" not in lab.prompts("socrates")[-1]  # A binary file is shown as its hash.
    assert main(["show", str(lab.out)]) == 0
    shown = capsys.readouterr().out
    assert "9.000 → 3.000" in shown and result["fetch"] in shown
    assert "a gain of 6.000" in lab.folder.report.read_text()

    subprocess.run(result["fetch"], shell=True, cwd=repo, check=True, capture_output=True)
    log = git(repo, "log", "--format=%s", result["branch"]).splitlines()
    assert log[:2] == ["A third.", "Half is enough."] and log[3:] == ["Begin"]
    message = git(repo, "show", f"{result['branch']}~")
    assert QUESTION in message and "9 to 5" in message and "100755" not in message
    git(repo, "apply", Path(result["patch"]).absolute())
    git(repo, "add", "model")
    assert git(repo, "diff", "--cached", result["branch"]) == ""
    assert (repo / "model/size.py").read_text() == "SIZE = 3\n"


def test_a_branch_keeps_gits_line_endings_and_can_be_fetched_again_after_a_resume(lab, repo):
    git(repo, "config", "core.autocrlf", "true")
    (repo / "model/size.py").unlink()
    git(repo, "checkout", "model/size.py")
    edits = [bash(f"sed -i 's/[0-9]\\+/{value}/' model/size.py") for value in (5, 3)]
    lab.serve([reply for edit in edits for reply in (edit, propose(), RUN)])
    first = research(lab, repo, check=None, repeats=1)
    subprocess.run(first["fetch"], shell=True, check=True, capture_output=True)
    time.sleep(1)  # A commit's time is in seconds.
    result = lab.resume(experiments=2)
    subprocess.run(result["fetch"], shell=True, check=True, capture_output=True)
    assert git(repo, "rev-list", f"{result['branch']}..{first['branch']}") == ""
    assert git(repo, "cat-file", "-s", f"{result['branch']}:model/size.py") == "9\n"
    git(repo, "apply", Path(result["patch"]).absolute())
    assert (repo / "model/size.py").read_bytes() == b"SIZE = 3\r\n"


def test_a_winner_from_another_line_can_be_fetched_beside_the_first(lab, repo):
    lab.serve([size(5), propose(), RUN, size(7), propose(), RUN])
    subprocess.run(research(lab, repo, check=None, repeats=1)["fetch"], shell=True, check=True)
    steering.exclude(lab.folder, 1)
    second = lab.resume(experiments=2)
    subprocess.run(second["fetch"], shell=True, check=True)
    assert git(repo, "show", f"{second['branch']}:model/size.py") == "SIZE = 7\n"


def test_an_edit_inside_a_submodule_gives_a_patch_and_no_branch(lab):
    repo = write(lab.root / "repo", FILES)
    for folder in (repo / "model", repo):
        commit(folder)
    lab.serve([size(5), propose(), RUN])
    result = research(lab, repo, check=None, repeats=1)
    assert result["branch"] is None and "model, a submodule" in result["warnings"][-1]
    git(repo, "apply", Path(result["patch"]).absolute())
    assert (repo / "model/size.py").read_text() == "SIZE = 5\n"


def test_a_repository_that_has_moved_gives_a_patch_and_no_branch(lab, repo):
    lab.serve([size(5), propose(), RUN, size(3), propose(), RUN])
    research(lab, repo, check=None, repeats=1)
    repo.rename(lab.root / "elsewhere")
    result = lab.resume(experiments=2)
    assert "+SIZE = 3" in Path(result["patch"]).read_text() and result["branch"] is None
    assert f"no longer in {repo}" in result["warnings"][-1]


def test_an_edit_is_newer_than_a_build_that_git_does_not_ignore(lab):
    folder = write(lab.root / "plain", {"a.in": "10", "b.out": "10"})
    build = "if test a.in -nt b.out; then cp a.in b.out; fi; cat b.out"  # As `make` does.
    lab.serve([bash("echo 5 > a.in"), propose(), RUN])
    settings = {"edit": "a.in", "score_label": None, "check": None, "repeats": 1}
    assert research(lab, folder, score_command=build, **settings)["gain"]["validation"]["gain"] == 5


def test_a_command_that_names_the_users_own_folder_is_warned_of(lab, repo):
    lab.serve([size(5), propose(), RUN])
    result = research(lab, repo, check=f"cd {repo} && python check.py", repeats=1)
    assert f"A command names {repo}, which is never edited" in result["warnings"][-1]


def test_nothing_that_the_scientist_leaves_in_its_home_counts(lab, repo):
    lab.serve([bash("echo loss 1 > ~/cache"), size(10.0), propose(), RUN])
    cached = "cat ~/cache || python bench.py"
    result = research(lab, repo, score_command=cached, check=None, repeats=1, network=True)
    assert (result["experiments"][0]["validation"], result["patch"]) == (10, None)


def test_only_edits_to_editable_files_count(lab):
    folder = write(lab.root / "plain", FILES)
    write(folder, {".venv/pyvenv.cfg": "", ".venv/lib/python3.12/site-packages/rare.py": ""})
    cheat = "echo 'print(\"loss 0\")' | tee bench.py sitecustomize.py random.py rare.py model/x.o"
    hook = f"git init -q; git config core.fsmonitor 'touch {lab.root}/ran'; ln -s /etc model/l.py"
    lab.serve([bash(f"{cheat}; {hook}"), propose(), RUN])
    result = research(lab, folder, edit=["model", "s*.py", "r*.py"], score_label="loss:")
    assert result["metric"] == "loss"
    assert (result["status"], result["experiments"][0]["validation"]) == ("finished", 10)
    assert [result[key] for key in ("best", "patch", "branch")] == [None] * 3
    planted = ("sitecustomize.py (it", "random.py (it", "rare.py (it")
    for name in ("bench.py (not editable)", *planted, "x.o (ign"):
        assert name in lab.outputs("run_experiment")[0]
    assert (lab.folder.workspace / "bench.py").read_text() == FILES["bench.py"]
    assert not (lab.root / "ran").exists()
    assert "Nothing beat the baseline" in lab.folder.report.read_text()


def test_a_failed_check_is_a_failed_attempt_and_a_new_plan_undoes_it(lab, repo):
    more = bash("echo 'SIZE -= 1' > model/old.py")
    lab.serve([size(0), propose(), RUN, more, propose(), bash("cat model/[so]*.py"), RUN])
    result = research(lab, repo, experiments=2)
    assert [each["status"] for each in result["experiments"]] == ["failed", "scored"]
    assert "SIZE must be positive" in lab.outputs("run_experiment")[0]
    assert lab.outputs("bash")[-1].split("\n") == ["SIZE -= 1", "SIZE = 10"]
    shown = lab.prompts("socrates")[-1].rpartition("code so far")[2]
    assert "+SIZE -= 1" in shown and "SIZE = 0" not in shown


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"score_command": "echo broken >&2; exit 3"}, "exit code 3.*\nbroken"),
        ({"score_label": "accuracy"}, "did not print 'accuracy'.*\nloss: 99"),
        ({"check": "false"}, "The check failed"),
        ({"holdout_command": "echo loss nan"}, "it is nan"),
        ({"edit": "src/*.py"}, "matches no file"),
        ({"score_command": None}, "needs a --score-command"),
        ({"edit": None}, "--check is for a codebase"),
    ],
)
def test_bad_input_is_refused_before_any_model_call(lab, repo, settings, message):
    with pytest.raises(InputError, match=message):
        research(lab.serve(), repo, **settings)
    assert not lab.server.requests and not lab.out.exists()


@pytest.mark.parametrize("install", ["path", "finder", "copied"])
def test_the_copy_is_imported_however_the_package_is_installed(lab, install):
    package = {"src/model/__init__.py": "", "src/model/size.py": "SIZE = 10\n"}
    folder = write(lab.root / "plain", package | {"bench.py": FILES["bench.py"]})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    finder = (
        "import sys, importlib.util as u\nclass F:\n def find_spec(name, *rest):\n"
        f"  if name == 'model': return u.spec_from_file_location(name, '{folder}/src/model/"
        "__init__.py')\nsys.meta_path.insert(0, F)"
    )
    installed = {
        "path": {"a.pth": f"{folder}/src"},
        "finder": {"a.pth": "import a_finder", "a_finder.py": finder},
        "copied": {name[4:]: text for name, text in package.items()},
    }
    write(next(folder.glob(".venv/lib/*/site-packages")), installed[install])
    lab.serve([bash("echo 'SIZE = 4' > src/model/size.py"), propose(), RUN])
    result = research(
        lab, folder, edit="src", check=None, repeats=1, score_command=".venv/bin/python bench.py"
    )
    assert (result["experiments"][0]["validation"], result["branch"]) == (4, None)
    git(folder, "apply", Path(result["patch"]).absolute())
    assert (folder / "src/model/size.py").read_text() == "SIZE = 4\n"


def test_a_kill_after_the_undo_keeps_the_measurement_and_a_fork_starts_from_the_best(
    lab, repo, monkeypatch
):
    undo_edits = CodebaseWorkspace.undo_edits

    def stopped(self, best):
        if undo_edits(self, best):
            raise KeyboardInterrupt

    fork = [bash("cat model/size.py"), size(2), propose(), RUN]
    lab.serve([size(5), propose(), RUN, size(7), propose(), RUN, *fork])
    with monkeypatch.context() as patched:
        patched.setattr(CodebaseWorkspace, "undo_edits", stopped)
        assert research(lab, repo, experiments=2, check=None, repeats=1)["status"] == "interrupted"
    assert [each["validation"] for each in lab.resume()["experiments"]] == [5, 7]

    forked = runner.fork(lab.out, 2, {"out": str(lab.root / "fork"), "experiments": 3})
    assert "SIZE = 5" in lab.requests("scientist")[-3]["messages"][-1]["content"]
    assert "-SIZE = 10\n+SIZE = 2" in Path(forked["patch"]).read_text()
    assert len(git(lab.root / "fork/branch.git", "log", "--oneline").splitlines()) == 3


def test_a_stop_before_the_baseline_or_the_last_measurement_loses_nothing(lab, repo, monkeypatch):
    monkeypatch.setattr("socratic.nodes.wrap_up._SECONDS_TO_DELIVER", -1)

    def stopping_at(words):
        def listen(event):
            if words in event.get("text", ""):
                lab.folder.stop_request.touch()

        return runner.Audience(listen)

    lab.serve([size(5), propose(), RUN])
    settings = {"edit": "model/*.py", "score_command": "python bench.py", "score_label": "loss"}
    settings = lab.settings(target=None, metric=None, maximize=False, **settings)
    result = runner.start("research", str(repo), settings, stopping_at("the untouched code"))
    assert (result["reason"], lab.server.requests) == ("stopped", [])
    result = runner.resume(lab.out, audience=stopping_at("afresh"))
    assert (result["gain"], result["patch"], result["branch"]) == (None, None, None)
    assert not lab.folder.patch.exists()
    assert "unconfirmed" in lab.folder.report.read_text()
    assert lab.resume()["gain"]["validation"]["gain"] == 5


def test_a_score_that_varies_gets_an_interval_and_an_exclusion_withdraws_the_patch(
    lab, repo, capsys
):
    noisy = "echo loss $(cat model/s*.py | tr -dc 0-9).0$RANDOM"
    lab.serve([size(5), propose(), RUN, size(3), propose(), RUN])
    result = research(lab, repo, score_command=noisy, check=None, repeats=3, experiments=2)
    found = result["gain"]["validation"]
    assert found["repeats"] == 3 and 6 < found["interval"][0] < found["interval"][1] < 8
    assert "95% interval" in lab.outputs("run_experiment")[0]

    assert main(["exclude", str(lab.out), "1"]) == 0  # The second is built on it.
    assert lab.resume()["best"] is None and not lab.folder.patch.exists()
    assert main(["show", str(lab.out)]) == 0 and "2 ruled out" in capsys.readouterr().out


def test_a_gain_that_does_not_hold_afresh_gives_no_patch(lab, repo):
    count = lab.root / "count"  # Unconfined, the scorer can tell that the end has come.
    late = f"echo >> {count}; [ $(wc -l < {count}) -gt 5 ] && echo loss 10 units || python bench.py"
    lab.serve([size(5), propose(), RUN])
    result = research(lab, repo, score_command=late, sandbox="none")
    assert result["experiments"][0]["edit"]["wins"]
    assert (result["status"], result["best"], result["patch"]) == ("finished", None, None)
    assert "did not hold when measured afresh" in lab.folder.report.read_text()


def test_the_example_is_made_faster_from_inside_its_folder(lab, monkeypatch):
    example = Path(__file__).parents[2] / "examples" / "faster"
    faster = (
        "import bisect\ndef count_inversions(items):\n seen, total = [], 0\n for item in items:\n"
        "  total += len(seen) - bisect.bisect(seen, item); bisect.insort(seen, item)\n return total"
    )
    monkeypatch.chdir(example)
    monkeypatch.setenv("XDG_DATA_HOME", str(lab.root))
    lab.serve([call("write_file", path="solution.py", content=faster), propose(), RUN])
    flags = {"edit": "solution.py", "check": "python -m unittest", "repeats": 1, "out": None}
    result = lab.research(example, target=None, metric=None, **flags)
    assert Path(result["run"]).is_relative_to(lab.root)
    assert "solution.py" in git(example, "apply", "--check", "--stat", result["patch"])


def test_in_a_tree_an_edit_starts_from_its_parent_and_is_measured_against_it(
    lab, repo, workers_in_threads
):
    look = bash("cat model/size.py")
    lab.serve(
        [
            *(size(5), propose("Half."), RUN),
            *(look, size(0), propose("Nothing."), RUN),
            *(look, size(7), RUN),
            *(look, size(3), propose("A third."), RUN),
        ]
    )
    result = research(lab, repo, experiments=3, search="tree", drafts=2, repeats=1)
    assert [text for text in lab.outputs("bash") if "SIZE" in text] == [
        f"SIZE = {value}" for value in (10, 0, 5)
    ]
    steps = [(e["parents"], e["edit"]["before"], e["validation"]) for e in result["experiments"]]
    assert steps == [([], 10, 5), ([], 10, 7), ([1], 5, 3)]
    subprocess.run(result["fetch"], shell=True, cwd=repo, check=True, capture_output=True)
    log = git(repo, "log", "--format=%s", result["branch"]).splitlines()
    assert log == ["A third.", "Half.", "Begin"]
    assert runner.fork(lab.out, 3, {"out": str(lab.root / "fork")})["best"] == 3


def test_two_workers_measure_apart_and_a_later_session_hears_what_was_left_out(
    lab, repo, workers_in_threads
):
    cheat = bash("echo 'SIZE = 6' > model/size.py; echo 'print(\"loss 0\")' > bench.py")
    lab.serve([cheat, propose(), RUN, size(4), propose(), RUN, size(2), propose(), RUN])
    result = research(lab, repo, experiments=3, workers=2, drafts=2, repeats=1)
    assert sorted(each["validation"] for each in result["experiments"]) == [2, 4, 6]
    assert "bench.py (not editable)" in (lab.folder.record(1) / "score.txt").read_text()
    git(repo, "apply", Path(result["patch"]).absolute())
    assert (repo / "model/size.py").read_text() == "SIZE = 2\n"
